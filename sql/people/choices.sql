-- Opt-outs, the link in optional mail, and the choices on its page.

-- Stops one kind's optional mail to these addresses or, without a kind, all of it.
create or replace function notify._stop_mail(tenant integer, addresses text[], kind integer) returns void
language plpgsql as $$
begin
    if kind is null then
        insert into notify.opt_out (tenant_id, address) select tenant, unnest(addresses) on conflict do nothing;
        update notify.opt_out set except_kinds = '{}' where tenant_id = tenant and address = any (addresses) and except_kinds <> '{}';
    else
        insert into notify.kind_opt_out (tenant_id, address, kind_id) select tenant, unnest(addresses), kind on conflict do nothing;
    end if;
end $$;

-- A token is a tenant's id, perhaps a kind, and an address under deterministic authenticated encryption,
-- so nothing is stored for it. store/token.go makes tokens and describes the format.
create or replace function notify._token_mac(secret bytea, message bytea) returns bytea
language sql immutable as $$
    select sha256(substr(secret, 65, 64) || sha256(substr(secret, 1, 64) || message))
$$;

-- Returns no row for a token that this installation did not make. One without a kind stands for all optional mail.
create or replace function notify._read_token(token text) returns table (tenant_id integer, address text, kind_id integer)
language plpgsql stable as $$
declare
    secret bytea := (select token_secret from notify.installation);
    tag bytea;
    plain bytea;
    stream bytea := '';
begin
    if token is null or length(token) not between 28 and 400 or length(token) % 4 = 1 or token !~ '^[A-Za-z0-9_-]+$' then
        return;
    end if;
    plain := decode(translate(token, '-_', '+/') || repeat('=', -length(token) & 3), 'base64');
    tag := substr(plain, 1, 16);
    plain := substr(plain, 17);
    for block in 1 .. (length(plain) + 31) / 32 loop
        stream := stream || notify._token_mac(secret, set_byte('\x00', 0, block) || tag);
    end loop;
    for i in 0 .. length(plain) - 1 loop
        plain := set_byte(plain, i, get_byte(plain, i) # get_byte(stream, i));
    end loop;
    -- Hashing both sides keeps the comparison's timing from telling anything about the tag.
    if sha256(substr(notify._token_mac(secret, '\x00'::bytea || plain), 1, 16)) <> sha256(tag) then
        return;
    end if;
    tenant_id := ('x' || encode(substr(plain, 1, 4), 'hex'))::bit(32)::integer;
    if get_byte(plain, 4) = 0 then
        select k.id into kind_id from notify.kind k where substr(sha256(convert_to(k.name, 'UTF8')), 1, 8) = substr(plain, 6, 8);
        address := convert_from(substr(plain, 14), 'UTF8');
    else
        address := convert_from(substr(plain, 5), 'UTF8');
    end if;
    return next;
end $$;

-- Whose token it is. person is the contact who last got mail at the address and still has it, or null:
-- no index finds contacts by address.
create or replace function notify._token_holder(
    token text, out tenant_id integer, out tenant text, out address text, out kind_id integer, out person bigint)
language plpgsql stable as $$
begin
    select t.id, t.name, r.address, r.kind_id into tenant_id, tenant, address, kind_id
    from notify._read_token(token) r join notify.tenant t on t.id = r.tenant_id;
    if not found then
        perform notify._bad_input('unknown unsubscribe token');
    end if;
    select c.ref into person
    from (
        select h.contact_ref, h.id from notify.history h
        where h.address = _token_holder.address and h.tenant_id = _token_holder.tenant_id and h.status = 'sent' offset 0) mail
    join notify.contact c on c.ref = mail.contact_ref and c.email = _token_holder.address
    order by mail.id desc limit 1;
end $$;

-- Turns a kind's e-mail on or off for a token's holder or, without a kind, all of it.
create or replace function notify._choose_mail(token text, kind text, wanted boolean) returns void
language plpgsql as $$
declare
    holder record := notify._token_holder(token);
    chosen integer := (select k.id from notify.kind k where k.name = _choose_mail.kind);
begin
    if kind is not null and chosen is null then
        perform notify._bad_input('unknown kind ' || notify._shown(kind));
    elsif not wanted then
        perform notify._stop_mail(holder.tenant_id, array[holder.address], chosen);
    elsif kind is null then
        -- This undoes "stop all" alone: the same page has a switch for each kind.
        delete from notify.opt_out where (tenant_id, address) = (holder.tenant_id, holder.address);
    else
        delete from notify.kind_opt_out where (tenant_id, address, kind_id) = (holder.tenant_id, holder.address, chosen);
        update notify.opt_out set except_kinds = except_kinds || chosen
        where (tenant_id, address) = (holder.tenant_id, holder.address) and chosen <> all (except_kinds);
        update notify.preference set channels = channels || notify._default_channels()
        where (contact_ref, kind_id) = (holder.person, chosen) and 'email' <> all (channels);
    end if;
end $$;

-- What the page shows, as store.MailChoices has it. It lists the kinds whose e-mail the person gets or has stopped.
create or replace function notify._mail_choices(token text) returns jsonb
language plpgsql stable as $$
declare
    holder record := notify._token_holder(token);
begin
    return jsonb_build_object(
        'tenant', holder.tenant,
        'locale', (select left(c.attributes ->> 'locale', 40) from notify.contact c where c.ref = holder.person),
        'stopped_all', exists (select from notify.opt_out o where (o.tenant_id, o.address) = (holder.tenant_id, holder.address)),
        'kinds', array(
            select jsonb_build_object('kind', k.name, 'label', k.label, 'description', k.description, 'linked', k.id = holder.kind_id,
                'on', not stop.is_stopped and 'email' = any (chain.channels || k.required))
            from notify.kind k,
                notify._chain(holder.person, k.id, case when k.id = holder.kind_id then '{email}' else k.recommended end) chain,
                notify._opted_out(holder.tenant_id, holder.address, k.id) stop
            where k.id = holder.kind_id or k.active and 'email' <> all (k.required) and 'email' = any (k.recommended || chain.channels)
            order by k.id));
end $$;
