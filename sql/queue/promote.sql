-- Promotion.

-- Puts off those of these due rows that quiet hours hold, and returns the others.
create or replace function notify._hold_for_quiet_hours(ids bigint[]) returns bigint[]
language plpgsql as $$
begin
    if not exists (select from notify._quiet_kinds) then
        return ids;
    end if;
    update notify.queue q
    -- A fallback lets the step before it try again first.
    set due_at = held.until + case when q.deferred and exists (
            select from notify.queue s where s.contact_ref = q.contact_ref and s.origin = q.origin and s.step between 1 and q.step - 1)
        then interval '5 minutes' else interval '0' end,
        awaits = coalesce(q.awaits, 'address')
    from (
        select id, notify._quiet_until(kind_id, contact_ref, tenant_id) as until from notify.queue
        where id = any (ids) and not urgent and kind_id = any (array(select id from notify._quiet_kinds)) offset 0) held
    where q.id = held.id and held.until is not null;
    return array(select id from notify.queue where id = any (ids) and due_at + interval '0' <= now());
end $$;

-- Those of these rows whose contact now has an address that is another recipient's in the same
-- batch. Only a contact who has moved since finalize costs a look through the batch.
create or replace function notify._sharing_addresses(ids bigint[]) returns bigint[]
language plpgsql set enable_hashjoin = on set plan_cache_mode = force_custom_plan as $$
declare
    sharing bigint[];
    moved bigint[];
begin
    select array_agg(q.id) filter (where c.email = q.address and q.reason = 'duplicate_address'),
        array_agg(q.id) filter (where c.email is distinct from q.address)
    into sharing, moved
    from notify.queue q, lateral (select email from notify.contact where ref = q.contact_ref offset 0) c
    where q.id = any (ids) and q.batch_id is not null and c.email is not null and (q.awaits = 'route' or q.channel = 'email');
    if moved is null then
        return coalesce(sharing, '{}');
    end if;

    -- Two runs must not each give the same new address to another person.
    perform pg_advisory_xact_lock(hashtext('notify'), hashtext('addresses'));
    return sharing || array(
        with mover as materialized (
            select q.id, q.batch_id, q.contact_ref, c.email, row_number() over (partition by q.batch_id, c.email order by q.id) as place
            from notify.queue q, lateral (select email from notify.contact where ref = q.contact_ref offset 0) c
            where q.id = any (moved)
        ), holder as materialized (
            select b.batch_id, h.* from (select distinct batch_id from mover) b, lateral (
                select q.contact_ref, q.address, q.awaits is null and q.channel = 'email' as is_routed from notify._batch_queue(b.batch_id) q
                union all
                select e.contact_ref, e.address, false from notify.page p, notify._page_entries(p, p.size - p.taken) e
                where p.batch_id = b.batch_id
                union all
                select unnest(u.contact_refs), unnest(u.addresses), true from notify.bundle u where u.batch_id = b.batch_id) h
            -- As a join, this could read the batch again for each mover.
            where (h.address in (select email from mover)) is true
        )
        select m.id from mover m
        where m.place > 1
            or exists (
                -- To the planner a new batch looks empty, so it must not be offered that index.
                select from notify.history h
                where h.address = m.email and h.batch_id + 0 = m.batch_id and h.contact_ref <> m.contact_ref
                    and (h.status = 'sent' or h.maybe_duplicate) offset 0)
            or m.id in (
                select other.id from mover other join holder h on (h.batch_id, h.address) = (other.batch_id, other.email)
                where h.contact_ref <> other.contact_ref and (
                    h.is_routed or exists (select from notify.contact c where c.ref = h.contact_ref and c.email = h.address offset 0))));
end $$;

-- Points routed rows at the contact's present destination on their channel. A row keeps its
-- subscription while that lasts, and else takes one that the message has not gone to.
create or replace function notify._readdress(ids bigint[]) returns void
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set jit = off as $$
declare
    sharing bigint[] := notify._sharing_addresses(ids);
begin
    update notify.queue q
    set address = case when chosen.block is null then chosen.address end,
        subscription_id = chosen.subscription_id,
        reason = coalesce(chosen.block, q.reason)
    from (
        select distinct on (w.contact_ref, w.origin, w.channel, d.subscription_id) w.id, d.*
        from notify.queue w, lateral (select * from notify.contact where ref = w.contact_ref offset 0) c, lateral (
            select d.address, d.subscription_id,
                -- The check before sending finds the other blocks, and keeps the address to show.
                case when d.address is null or d.block = 'duplicate_address' then d.block end as block
            from notify._destinations(w.channel, w.tenant_id, c.ref, c.email, c.attributes, w.kind_id, w.optional, w.id = any (sharing)) d
            where d.subscription_id is null and w.subscription_id is null or d.subscription_id = w.subscription_id or (
                d.subscription_id is not null and not exists (
                    select from notify.queue o
                    where (o.contact_ref, o.origin, o.subscription_id) = (w.contact_ref, w.origin, d.subscription_id)
                    union all
                    select from notify.history o
                    where (o.contact_ref, o.origin, o.subscription_id) = (w.contact_ref, w.origin, d.subscription_id)))
            order by d.subscription_id = w.subscription_id desc limit 1) d
        where w.id = any (ids)
        order by w.contact_ref, w.origin, w.channel, d.subscription_id, w.id) chosen
    where q.id = chosen.id and (q.address, q.subscription_id, null) is distinct from (chosen.address, chosen.subscription_id, chosen.block);
end $$;

-- Replaces each unrouted row by its deliveries. Returns how many were skipped.
create or replace function notify._route_rows(ids bigint[]) returns integer
language plpgsql as $$
declare
    sharing bigint[] := notify._sharing_addresses(ids);
    unrouted notify.unrouted[];
begin
    with gone as (delete from notify.queue where id = any (ids) returning *)
    select array_agg((id, batch_id, notification_id, contact_ref, tenant_id, kind_id, address, key, field_values,
        created_at, due_at, expires_at, urgent)::notify.unrouted order by id)
    into unrouted from gone;
    return notify._queue_deliveries(unrouted, sharing);
end $$;

-- Routes each message and writes its deliveries, the first of which keeps its id. Returns how many were skipped.
create or replace function notify._queue_deliveries(unrouted notify.unrouted[], sharing bigint[]) returns integer
language plpgsql as $$
declare
    skipped notify.ended[];
begin
    with routed as materialized (
        select case when r.place = 1 then w.id else nextval('notify.delivery_id') end as id, w as waited, r.*
        from unnest(unrouted) w
        left join lateral (select email, attributes from notify.contact where ref = w.contact_ref offset 0) c on true
        left join lateral (select required, recommended from notify.kind where id = w.kind_id offset 0) k on true,
        lateral (
            select r.*, row_number() over () as place from notify._route(
                w.tenant_id, w.contact_ref, case when w.contact_ref = 0 then w.address else c.email end, c.attributes, w.kind_id,
                -- Without a kind, a notification is required and a batch optional.
                coalesce(k.required, case when w.batch_id is null then notify._default_channels() else '{}' end),
                coalesce(k.recommended, case when w.batch_id is null then '{}' else notify._default_channels() end),
                w.id = any (sharing)) r) r
    ), queued as (
        insert into notify.queue (id, batch_id, notification_id, contact_ref, tenant_id, kind_id, key, field_values,
            created_at, expires_at, urgent, channel, subscription_id, address, step, optional, deferred, due_at, ready)
        select r.id, w.batch_id, w.notification_id, w.contact_ref, w.tenant_id, w.kind_id, w.key, w.field_values,
            w.created_at, w.expires_at, w.urgent, r.channel, r.subscription_id, r.address, r.step, r.optional, r.deferred,
            case when r.deferred then 'infinity' else w.due_at end, not r.deferred
        from routed r, lateral (select (r.waited).*) w where r.reason is null
    ), ended as (
        insert into notify.history (id, batch_id, notification_id, contact_ref, tenant_id, kind_id, key,
            created_at, expires_at, channel, address, status, reason)
        select r.id, w.batch_id, w.notification_id, w.contact_ref, w.tenant_id, w.kind_id, w.key,
            w.created_at, w.expires_at, r.channel, r.address, 'skipped', r.reason
        from routed r, lateral (select (r.waited).*) w where r.reason is not null
        returning (contact_ref, origin, channel, step, status)::notify.ended as ended
    )
    select array_agg(ended) into skipped from ended;
    perform notify._erase_content(skipped);
    return coalesce(cardinality(skipped), 0);
end $$;

-- One step of the stage. It says how many rows it released, and how many deliveries ended there.
create or replace function notify._release(most integer, out released integer, out ended integer)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
declare
    batches bigint[] := array(
        select b.id from notify._running_batches b
        where not b.direct and exists (select from notify.page p where p.batch_id = b.id and p.due_at <= now() offset 0));
    room integer;
    due bigint[];
    folds boolean;
    items bigint[];
    folded record;
begin
    ended := 0;
    perform notify._end_canaries();
    perform notify._settle_limits();
    if batches <> '{}' then
        -- Batches share what other due work leaves of the step, or their old due times would put all of it behind them.
        room := most - (select count(*) from (select from notify.queue where not ready and due_at <= now() limit most) waiting);
        perform notify._unpack_pages(null, batches,
            array(select (room + cardinality(batches) - i) / cardinality(batches) from generate_subscripts(batches, 1) i), 0, false);
    end if;
    if not exists (select from notify.queue where not ready and due_at <= now()) then
        released := 0;
        return;
    end if;
    folds := notify._lock_folding(most);
    perform notify._drop_cancelled_items(array(select notification_id from notify.cancellation order by 1 limit most));
    select count(*), array_agg(id) filter (where digest_key is null), array_agg(id) filter (where digest_key is not null)
    into released, due, items
    from (select id, digest_key from notify.queue where not ready and due_at <= now() order by due_at limit most for update skip locked) q;

    -- What is routed ends at its claim instead, so that its chain moves on.
    select notify._end_obstructed(array_agg(id), array_agg(obstacle)) into ended
    from (select id, obstacle from notify._work where id = any (due) and awaits = 'route' offset 0) w where obstacle is not null;

    due := notify._hold_for_quiet_hours(due);
    perform notify._readdress(array(select id from notify.queue where id = any (due) and awaits = 'address'));
    update notify.queue set ready = true, deferred = false, awaits = null where id = any (due) and awaits is distinct from 'route';
    ended := ended + notify._route_rows(array(select id from notify.queue where id = any (due) and awaits = 'route'));

    if folds then
        folded := notify._fold_digests(notify._hold_for_quiet_hours(items), 2 * most);
        ended := ended + folded.ended + notify._queue_deliveries(folded.unrouted, '{}');
        -- It may have stopped short of some that are due.
        released := case when folded.ended + cardinality(folded.unrouted) >= most then most else released end;
    end if;
end $$;
