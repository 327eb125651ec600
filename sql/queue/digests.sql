-- Digests.

-- Whether an item is in a digest that may yet be sent. One that is not has gone, or never will.
create or replace function notify._unsent_digest_of(item notify.history) returns table (is_listed boolean)
language sql stable as $$
    select exists (select from notify.content c where c.id = item.digest_id and item.id = any (c.items)) and exists (
        select from notify.queue q where q.contact_ref = item.contact_ref and q.origin = item.digest_id
        union all
        select from notify.history h where h.contact_ref = item.contact_ref and h.origin = item.digest_id and h.status = 'failed')
$$;

-- Runs that fold at once would each hold part of a digest, and neither could fold it. So a release
-- step that is going to meet items takes this lock before any row. Returns whether it did.
create or replace function notify._lock_folding(most integer) returns boolean
language plpgsql as $$
begin
    perform pg_advisory_xact_lock(hashtext('notify'), hashtext('digests'))
    where exists (
        select from (select digest_key from notify.queue where not ready and due_at <= now() order by due_at limit most) due
        where digest_key is not null);
    return found;
end $$;

-- The items of a person's due digests. Each digest is named after its first item.
create or replace function notify._due_items(person bigint, bare_address text)
returns table (place tid, first_id bigint, rank bigint, size bigint) language sql stable as $$
    select place, first_id, rank, size from (
        select q.place, q.kind_id, q.tenant_id, first_value(q.id) over digest as first_id, row_number() over digest as rank,
            count(*) over digest as size, min(q.due_at) over digest as due_at
        from (
            select ctid as place, * from notify.queue where person <> 0 and contact_ref = person
            union all
            select ctid, * from notify.queue where person = 0 and batch_id is null and address = bare_address and contact_ref + 0 = 0) q
        where q.digest_key is not null and (q.joins_at is null or q.joins_at <= now())
        window digest as (
            partition by q.tenant_id, q.kind_id, q.digest_key order by coalesce(q.joins_at, q.created_at), q.id
            rows between unbounded preceding and unbounded following)) item
    where due_at <= now()
        and (kind_id <> all (array(select id from notify._quiet_kinds)) or notify._quiet_until(kind_id, person, tenant_id) is null)
$$;

-- Folds the due digests of these items' people, until it has passed about this many items. It returns what the caller
-- must route, which is the digests and the lone items, and how many items ended. A digest is folded whole or left for later.
create or replace function notify._fold_digests(ids bigint[], most integer, out unrouted notify.unrouted[], out ended integer)
language plpgsql as $$
declare
    dropped bigint[];
    obstacles text[];
begin
    with waiting as materialized (
        select i.* from unnest(array(
            select distinct (contact_ref, case when contact_ref = 0 then address end)::notify.recipient from notify.queue where id = any (ids)
        )) with ordinality person, notify._due_items(person.contact_ref, person.bare_address) i
        order by person.ordinality fetch first (most) rows with ties
    ), item as materialized (
        select i.first_id, i.rank, i.size = count(*) over (partition by i.first_id) as is_whole, w.*
        from waiting i, lateral (
            select w.id, w.contact_ref, w.tenant_id, w.kind_id, w.address, w.key, w.created_at, w.due_at, w.expires_at,
                coalesce(nullif(w.obstacle, 'paused'), case when w.expires_at <= now() then 'expired' end) as obstacle
            from notify._work w where w.place = i.place for update skip locked) w
    ), due as materialized (
        -- A lone item stays itself.
        select count(*) > 1 as is_digest, case when count(*) > 1 then nextval('notify.delivery_id') else min(id) end as id,
            case when count(*) = 1 then min(key) end as key, case when count(*) > 1 then now() else min(created_at) end as created_at,
            array_agg(id order by rank) as items, contact_ref, tenant_id, kind_id,
            min(address) as address, min(due_at) as due_at, nullif(max(coalesce(expires_at, 'infinity')), 'infinity') as expires_at
        from item where is_whole and obstacle is null
        group by first_id, contact_ref, tenant_id, kind_id having min(due_at) <= now()
    ), gone as (
        delete from notify.queue q using due d, unnest(d.items) folded (id) where q.id = folded.id
        returning q.id, q.contact_ref, q.tenant_id, q.kind_id, q.channel, q.address, q.key, q.created_at, q.expires_at, d.id as digest_id
    ), digested as (
        insert into notify.history (id, contact_ref, tenant_id, kind_id, channel, address, key, created_at, expires_at, digest_id,
            notification_id, status, reason)
        select gone.*, id, 'skipped', 'digested' from gone where id <> digest_id
    ), listed as (
        -- Format 3 of store.Content has no text of its own.
        insert into notify.content (id, format, secret, items, keep, template_id, field_values)
        select d.id, 3, '', d.items, k.keep_content, k.digest_template_id, (
            select array(
                select coalesce(notify._field_value(f, c.id, coalesce(c.email, d.address), c.name, c.attributes), '')
                from unnest(t.fields) f)
            from notify.template t left join notify.contact c on c.ref = d.contact_ref where t.id = k.digest_template_id)
        from due d join notify.kind k on k.id = d.kind_id where d.is_digest
    )
    select array(
            select (id, null, id, contact_ref, tenant_id, kind_id, address, key, null, created_at, due_at, expires_at, false)::notify.unrouted
            from due order by id),
        (select count(*) from gone where id <> digest_id) + count(*), array_agg(id), array_agg(obstacle)
    into unrouted, ended, dropped, obstacles from item where obstacle is not null;
    perform notify._end_obstructed(dropped, obstacles);
end $$;

-- Takes cancelled items out of digests that are folded but may still be sent, as during a pause or an outage.
-- A digest that a run holds is left for later: the check before sending makes the run hand it back.
create or replace function notify._drop_cancelled_items(ids bigint[]) returns void
language plpgsql as $$
declare
    digest record;
    deliveries bigint[];
    remaining bigint[];
begin
    for digest in
        select h.digest_id as id, h.contact_ref, array_agg(h.id) as items from notify.history h, notify._unsent_digest_of(h) d
        where h.id = any (ids) and d.is_listed group by 1, 2 order by 1
    loop
        deliveries := array(
            select w.id from notify._work w where w.contact_ref = digest.contact_ref and w.origin = digest.id and not w.claimed
            for update skip locked);
        continue when cardinality(deliveries) < (
            select count(*) from notify.queue q where q.contact_ref = digest.contact_ref and q.origin = digest.id);

        update notify.content c set items = array(select item from unnest(c.items) item where item <> all (digest.items))
        where c.id = (select id from notify.content where id = digest.id for update skip locked) returning c.items into remaining;
        continue when not found;
        delete from notify.content where id = any (digest.items) and not keep;
        if not (select has_left from notify._progress(digest.contact_ref, digest.id)) then
            update notify.history set status = 'cancelled', reason = 'cancelled', digest_id = null
            where id = any (array(select id from notify.history where id = any (digest.items) for update skip locked));
        end if;
        if remaining = '{}' then
            insert into notify.cancellation values (digest.id, digest.contact_ref);
        end if;
    end loop;
end $$;

-- A digest's items keep their text for as long as the digest's row is there, whichever way that goes.
create or replace function notify._erase_items() returns trigger
language plpgsql as $$
begin
    delete from notify.content where id = any (old.items);
    return null;
end $$;

create or replace trigger erase_items after delete on notify.content
for each row when (old.items is not null) execute function notify._erase_items();

-- The oldest items of each digest, in order. An item's text and values are left out if they pass its share of the digest's bytes.
create or replace function notify._digest_items(digests bigint[], listed integer, digest_bytes integer)
returns table (digest_id bigint, count integer, id bigint, template_id integer, bytes integer,
    field_values text[], format smallint, secret bytea, key_id bigint)
language plpgsql stable set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return query
    select d.id, d.count, c.id, coalesce(c.template_id, 0), c.bytes,
        case when c.bytes <= d.share then c.field_values end, c.format, case when c.bytes <= d.share then c.secret end, c.key_id
    from (
        select d.id, cardinality(d.items) as count, d.items[:listed] as items, digest_bytes / least(cardinality(d.items), listed) as share
        from notify.content d where d.id = any (digests) and d.items <> '{}' offset 0) d,
    unnest(d.items) item, lateral (
        select c.*, octet_length(c.secret) + coalesce(octet_length(array_to_string(c.field_values, '')), 0) as bytes
        from notify.content c where c.id = item offset 0) c;
end $$;
