-- Digests. An item is an unrouted row with a digest_key, due when its digest would close if it were the first.
-- Folding ends the items as skipped, and queues one notification that lists them. A digest that is too large for one
-- step waits in between as an item itself, ahead of the others, and absorbs them step by step.

create or replace function notify._bare_address(person bigint, address text) returns text
language sql immutable as $$
    select case when person = 0 then address end
$$;

-- The items of one digest that have joined it by now, oldest first. The hash is that of the index queue_by_digest.
create or replace function notify._items(tenant integer, kind integer, person bigint, bare_address text, name text)
returns table (id bigint) language sql stable as $$
    select q.id from (
        select * from notify.queue
        where digest_key is not null and coalesce(joins_at, created_at) <= now()
            and hashtextextended(case when contact_ref = 0 then address else '' end || ' ' || digest_key, contact_ref # kind_id::bigint << 40)
                = hashtextextended(coalesce(bare_address, '') || ' ' || name collate "C", person # kind::bigint << 40)
        order by coalesce(joins_at, created_at), id offset 0) q
    where (q.tenant_id, q.kind_id, q.contact_ref, q.digest_key) = (tenant, kind, person, name) and (person <> 0 or q.address = bare_address)
$$;

-- Folds these locked items into their digests. It returns how many it absorbed, and what the caller must route:
-- the digests that have all of their items now, and lone items, which stay themselves.
create or replace function notify._fold(ids bigint[], out absorbed integer, out closed notify.unrouted[])
language plpgsql as $$
declare
    -- A mail shows 50. The rest of the list stands by for items that are cancelled, and any beyond it are only counted.
    most_listed constant integer := 1000;
begin
    with grouped as (
        select tenant_id, kind_id, contact_ref, notify._bare_address(contact_ref, address) as bare_address, digest_key,
            array_agg(id order by coalesce(joins_at, created_at), id) as members, min(channel) as channel, min(address) as address,
            min(key) as key, min(created_at) as created_at, min(due_at) as due_at, max(coalesce(expires_at, 'infinity')) as expires_at
        from notify.queue where id = any (ids) group by 1, 2, 3, 4, 5
    ), judged as (
        -- If an earlier step has left the digest open, that is the first row which waits under its key.
        select g.*, open.id as open_id, coalesce(cardinality(open.items), 0) as already_listed,
            cardinality(waiting.ids) <= cardinality(g.members) as is_whole,
            open.id is null and cardinality(waiting.ids) = 1 and cardinality(g.members) = 1 as is_lone
        from grouped g
        cross join lateral (
            select array(select id from notify._items(g.tenant_id, g.kind_id, g.contact_ref, g.bare_address, g.digest_key)
                limit cardinality(g.members) + 1) as ids offset 0) waiting
        left join lateral (select c.id, c.items from notify._content(waiting.ids[1]) c where c.items is not null) open on true
    ), digest as materialized (
        select j.*, coalesce(open_id, case when is_lone then members[1] else nextval('notify.delivery_id') end) as id,
            case when is_lone then '{}' else array_remove(members, open_id) end as new_items
        from judged j where open_id is not null or due_at <= now()
    ), gone as (
        delete from notify.queue q using digest d, unnest(case when d.is_whole then d.members else d.new_items end) member (id)
        where q.id between member.id and member.id
        returning q.id, q.contact_ref, q.tenant_id, q.kind_id, q.channel, q.address, q.key, q.created_at, q.expires_at, d.id as digest_id
    ), digested as (
        insert into notify.history (id, contact_ref, tenant_id, kind_id, channel, address, key, created_at, expires_at, digest_id,
            notification_id, status, reason)
        select gone.*, id, 'skipped', 'digested' from gone where id <> digest_id
    ), started as (
        -- Format 3 of message.Content has no text of its own.
        insert into notify.content (id, format, secret, items, more_items, keep, template_id, field_values)
        select d.id, 3, '', d.new_items[:most_listed], greatest(cardinality(d.new_items) - most_listed, 0), k.keep_content, k.digest_template_id, (
            select array(
                select coalesce(notify._field_value(f, c.id, coalesce(c.email, d.address), c.name, c.attributes), '') from unnest(t.fields) f)
            from notify.template t left join lateral notify._contact(d.contact_ref) c on true where t.id = k.digest_template_id)
        from digest d, notify._kind(d.kind_id) k where d.open_id is null and not d.is_lone
    ), continued as (
        update notify.content c
        set items = (c.items || d.new_items)[:most_listed],
            more_items = c.more_items + greatest(d.already_listed + cardinality(d.new_items) - most_listed, 0)
        from digest d where c.id between d.open_id and d.open_id and d.new_items <> '{}'
    ), unlisted as (
        delete from notify.content where not keep and id = any (array(select unnest(new_items[most_listed - already_listed + 1:]) from digest))
    ), left_open as (
        insert into notify.queue as q (id, notification_id, contact_ref, tenant_id, kind_id, channel, address, expires_at, due_at,
            digest_key, joins_at, awaits, step, optional, deferred, ready)
        select id, id, contact_ref, tenant_id, kind_id, channel, address, nullif(expires_at, 'infinity'), least(due_at, now()),
            digest_key, '-infinity', 'route', 0, false, false, false
        from digest where not is_whole and new_items <> '{}'
        on conflict (id) do update
        set expires_at = nullif(greatest(coalesce(q.expires_at, 'infinity'), coalesce(excluded.expires_at, 'infinity')), 'infinity')
    )
    select coalesce(sum(cardinality(new_items)), 0), coalesce(array_agg(
        (id, null, id, contact_ref, tenant_id, kind_id, address, case when is_lone then key end, null,
            case when is_lone then created_at else now() end, due_at, nullif(expires_at, 'infinity'), false)::notify.unrouted
        order by id) filter (where is_whole), '{}')
    into absorbed, closed from digest;
end $$;

-- Whether an item is in a digest that may yet be sent. One that is not has gone, or never will.
create or replace function notify._in_unsent_digest(item notify.history) returns table (is_waiting boolean)
language sql stable as $$
    select item.digest_id is not null and not item.withdrawn and exists (select from notify._content(item.digest_id)) and (
        exists (select from notify._queued_for(item.contact_ref, item.digest_id))
        or exists (select from notify._finished_for(item.contact_ref, item.digest_id) h where h.status = 'failed'))
$$;

-- Takes cancelled items out of digests that are folded but may still be sent, as during a pause or an outage.
-- A digest that a run holds is left for later, since the check before sending makes the run hand it back.
create or replace function notify._drop_cancelled_items(ids bigint[]) returns void
language plpgsql as $$
declare
    digest record;
    deliveries bigint[];
    dropped bigint[];
    is_empty boolean;
begin
    for digest in
        select h.digest_id as id, h.contact_ref, array_agg(h.id) as items from notify.history h, notify._in_unsent_digest(row(h.*)) d
        where h.id = any (ids) and d.is_waiting group by 1, 2 order by 1
    loop
        deliveries := array(select id from notify._queued_for(digest.contact_ref, digest.id));
        -- An open attempt has its own copy of the mail, so only a claim is in the way.
        continue when cardinality(deliveries) > (
            select count(*) from (
                select from notify._queue where id = any (deliveries) and (state = 'in_attempt' or next_step <> 'record')
                for update skip locked) locked);
        perform from notify.content where id = digest.id for update skip locked;
        continue when not found;

        dropped := array(select id from notify.history where id = any (digest.items) and not withdrawn for update skip locked);
        if (select has_left from notify._progress(digest.contact_ref, digest.id)) then
            update notify.history set withdrawn = true where id = any (dropped);
        else
            update notify.history set status = 'cancelled', reason = 'cancelled', digest_id = null where id = any (dropped);
        end if;
        delete from notify.content where id = any (dropped) and not keep;
        update notify.content c
        set items = array(select item from unnest(c.items) item where item <> all (dropped)),
            more_items = greatest(c.more_items - (select count(*) from unnest(dropped) item where item <> all (c.items)), 0)
        where c.id = digest.id returning c.items = '{}' and c.more_items = 0 into is_empty;
        if is_empty then
            insert into notify.cancellation values (digest.id, digest.contact_ref);
        end if;
    end loop;
end $$;

-- A digest's listed items keep their text for as long as the digest's own row is there, whichever way that goes.
create or replace function notify._erase_items() returns trigger
language plpgsql as $$
begin
    perform notify._delete_content(old.items);
    return null;
end $$;

create or replace trigger erase_items after delete on notify.content
for each row when (old.items is not null) execute function notify._erase_items();

-- The oldest items of each digest, in order, and then the newest if there are more.
-- An item's text and values are left out if they pass its share of the digest's bytes.
create or replace function notify._digest_items(digests bigint[], listed integer, digest_bytes integer)
returns table (digest_id bigint, count integer, id bigint, template_id integer, bytes integer,
    field_values text[], format smallint, secret bytea, key_id bigint)
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    return query
    select d.id, d.count, c.id, coalesce(c.template_id, 0), c.bytes,
        case when c.bytes <= d.share then c.field_values end, c.format, case when c.bytes <= d.share then c.secret end, c.key_id
    from (
        select d.id, cardinality(d.items) + d.more_items as count,
            d.items[:listed] || d.items[greatest(cardinality(d.items), listed + 1):] as items,
            digest_bytes / least(cardinality(d.items), listed + 1) as share
        from notify.content d where d.id = any (digests) and d.items <> '{}' offset 0) d,
    unnest(d.items) item, lateral (
        select c.*, octet_length(c.secret) + coalesce(octet_length(array_to_string(c.field_values, '')), 0) as bytes
        from notify._content(item) c offset 0) c;
end $$;
