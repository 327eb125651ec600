-- The link in optional mail.

-- A token is a tenant's id, perhaps a kind, a contact, a language and an address under deterministic authenticated
-- encryption, so nothing is stored for it. internal/message/token.go makes tokens and describes the format.
create or replace function notify._token_mac(secret bytea, message bytea) returns bytea
language sql immutable as $$
    select sha256(substr(secret, 65, 64) || sha256(substr(secret, 1, 64) || message))
$$;

-- Returns no row for a token that this installation did not make. One without a kind stands for all optional mail.
-- One of version 1 or 2 has no contact_ref.
create or replace function notify._read_token(token text)
returns table (tenant_id integer, address text, kind_id integer, contact_ref bigint, locale text)
language plpgsql stable as $$
declare
    secret bytea := (select token_secret from notify.installation);
    tag bytea;
    plain bytea;
    stream bytea := '';
    words text[];
begin
    if token is null or length(token) not between 28 and 500 or length(token) % 4 = 1 or token !~ '^[A-Za-z0-9_-]+$' then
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
        plain := substr(plain, 14);
    else
        plain := substr(plain, 5);
    end if;
    words := string_to_array(convert_from(plain, 'UTF8'), ' ');
    address := words[cardinality(words)];
    if cardinality(words) = 3 then
        contact_ref := words[1];
        locale := nullif(words[2], '');
    end if;
    return next;
end $$;

-- The contact whom a link of version 1 or 2 was for, by the mail that had such a link. One who still has the address comes first.
create or replace function notify._contact_mailed_at(tenant integer, mailed text) returns bigint
language sql stable as $$
    select c.ref
    from (select * from notify.history where address = mailed offset 0) h, notify._contact(h.contact_ref) c
    where h.tenant_id = tenant and h.optional and (h.status = 'sent' or h.maybe_duplicate)
    order by h.finished_at > (select named_links_since from notify.installation), c.email is distinct from mailed, h.id desc limit 1
$$;

-- Whose link it is. person is empty for a bare address, and may have another address by now.
create or replace function notify._read_link(token text) returns notify.link
language plpgsql stable as $$
declare
    given record;
    link notify.link;
    person notify.contact;
begin
    select * into given from notify._read_token(token);
    link.sender := coalesce((select f.tenant_id from notify.former_tenant_id f where f.former_id = given.tenant_id), given.tenant_id);
    -- A removed tenant's opt-outs are kept for its return, so its links work meanwhile.
    if not exists (select from notify.tenant where id = link.sender union all select from notify.former_tenant where tenant_id = link.sender) then
        perform notify._bad_input('unknown unsubscribe token');
    end if;
    link.keeper := notify._home(link.sender);
    link.address := given.address;
    link.kind_id := given.kind_id;
    link.locale := given.locale;

    link.contact_ref := given.contact_ref;
    if link.contact_ref is null then
        link.contact_ref := notify._contact_mailed_at(given.tenant_id, given.address);
    end if;
    select * into person from notify.contact where ref = link.contact_ref;
    -- The contact or their history is gone, and whoever has the address now reads this mail. No index finds them, but this is rare.
    if not found and link.contact_ref is distinct from 0 then
        select * into person from (select * from notify.contact where tenant_id = link.keeper and email = link.address offset 0) c
        order by c.ref limit 1;
    end if;
    link.contact_ref := coalesce(person.ref, 0);
    link.has_moved := person.ref is not null and person.email is distinct from link.address;
    return link;
end $$;

-- Stops a kind's mail or, without a kind, all optional mail.
create or replace function notify._stop_by_link(link notify.link, kind integer) returns void
language sql as $$
    select notify._stop_mail_if_moved(link.contact_ref, link.address, link.keeper, kind);
    select notify._stop_mail(link.keeper, array[link.address], kind);
$$;
