-- The page behind a link.

create or replace function notify._token_holder(
    token text, out tenant_id integer, out tenant text, out address text, out kind_id integer, out person bigint)
language sql stable as $$
    select l.sender, (select name from notify.tenant where id = l.sender), l.address, l.kind_id, l.contact_ref from notify._read_link(token) l
$$;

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
