-- Promotion. Work that waits is decided when it falls due: is it time, to whom does it go, and by which channel?
-- Only then is it ready to be claimed.

-- One run promotes at a time. Two would each fold part of a digest, or give one new address to two people of a batch.
create or replace function notify._lock_promotion() returns void
language sql as $$
    select pg_advisory_xact_lock(hashtext('notify'), hashtext('promotion'))
$$;

-- The deliveries for one step, in equal shares from these lanes. A due item brings the other items of its digest.
create or replace function notify._next_due(
    lanes bigint[], channels notify.channel[], are_urgent boolean[], are_paged boolean[], from_due timestamptz[], from_id bigint[],
    most integer)
returns bigint[] language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    share constant integer := greatest(most / cardinality(lanes), 1);
    batches constant bigint[] := array(select lane from unnest(lanes, are_paged) h (lane, paged) where paged);
    -- Written as `not ready`, this would let the planner choose the index of all waiting rows.
    is_ready constant boolean := false;
    ids bigint[];
begin
    perform notify._lock_promotion();
    ids := array(
        select picked.id from unnest(lanes, channels, are_urgent, are_paged, from_due, from_id) h (lane, channel, urgent, paged, due_at, id),
        lateral (
            with due as materialized (
                select q.id, q.tenant_id, q.kind_id, q.contact_ref, notify._bare_address(q.contact_ref, q.address) as bare_address, q.digest_key,
                    q.state = 'item' and (select until is null from notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id, q.urgent))
                        as closes_digest
                from notify._queue q
                -- An urgent batch's rows are not urgent themselves.
                where q.lane = h.lane and q.ready = is_ready and q.channel = h.channel and q.urgent = (h.urgent and h.lane < 0)
                    and (q.due_at, q.id) >= (h.due_at, h.id) and q.due_at <= now() and q.next_step = 'promote'
                order by q.due_at, q.id limit share for update skip locked
            ), digests as (
                select tenant_id, kind_id, contact_ref, bare_address, digest_key, min(id) as due_id
                from due where closes_digest group by 1, 2, 3, 4, 5
            )
            select id from due where not closes_digest
            union all
            (select item.id from digests d, lateral (
                select d.due_id as id
                union all
                select id from notify._items(d.tenant_id, d.kind_id, d.contact_ref, d.bare_address, d.digest_key) where id <> d.due_id) item
            limit share)) picked
        where not h.paged);
    if batches <> '{}' then
        ids := ids || notify._unpack_pages(batches, array_fill(share, array[cardinality(batches)]));
    end if;
    return ids;
end $$;

-- Promotes those of these deliveries that still wait. It says how many it moved on, and how many of those ended here.
create or replace function notify._promote(ids bigint[], out moved integer, out ended integer)
language plpgsql set work_mem = '64MB' set plan_cache_mode = force_generic_plan as $$
declare
    due record;
    folded record;
begin
    perform notify._lock_promotion();
    ids := array(
        select id from notify._queue
        where id = any (ids) and next_step = 'promote' and (state = 'item' or due_at <= now()) for update skip locked);

    -- This comes before the check, so that a digest which it empties ends here, and absorbs nothing more.
    if exists (select from notify.cancellation) then
        perform notify._drop_cancelled_items(array(
            select item from notify.queue q, notify._content(q.notification_id) d, unnest(d.items) item, notify._cancellations(item)
            where q.id = any (ids)));
    end if;

    select count(*) filter (where way <> 'fold') as count,
        array_agg(id) filter (where way = 'end') as obstructed, array_agg(obstacle) filter (where way = 'end') as obstacles,
        array_agg(id) filter (where way = 'postpone') as quiet, array_agg(id) filter (where way = 'fold') as items,
        array_agg(id) filter (where way = 'route') as unrouted, array_agg(id) filter (where way = 'ready') as routed
    into due
    from notify._obstacles(ids), lateral (
        select case
            when obstacle = 'quiet_hours' then 'postpone'
            -- A routed delivery ends at its claim instead, so that its chain moves on.
            when state not in ('item', 'unrouted') then 'ready'
            when notify._consequence(obstacle) in ('skipped', 'cancelled') then 'end'
            when state = 'item' then 'fold'
            else 'route'
        end as way) chosen;
    moved := due.count;
    ended := coalesce(cardinality(due.obstructed), 0);

    if due.obstructed is not null then
        perform notify._erase_content(notify._finish_obstructed(due.obstructed, due.obstacles));
    end if;
    if due.quiet is not null then
        perform notify._postpone_for_quiet_hours(due.quiet);
    end if;
    if due.routed is not null then
        perform notify._readdress(array(select id from notify.queue where id = any (due.routed) and awaits = 'address'));
        update notify.queue set ready = true, deferred = false, awaits = null where id = any (due.routed);
    end if;
    if due.unrouted is not null then
        ended := ended + notify._route_rows(due.unrouted);
    end if;
    if due.items is not null then
        folded := notify._fold(due.items);
        moved := moved + folded.absorbed + cardinality(folded.closed);
        ended := ended + folded.absorbed + notify._queue_deliveries(folded.closed, '{}');
    end if;
end $$;

create or replace function notify._postpone_for_quiet_hours(ids bigint[]) returns void
language plpgsql as $$
begin
    update notify.queue q
    set due_at = (select until from notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id, q.urgent))
            -- A fallback lets the step before it try again first.
            + case when q.deferred and exists (select from notify._queued_for(q.contact_ref, q.origin) s where s.step between 1 and q.step - 1)
                then notify._fallback_delay() else '0' end,
        awaits = coalesce(q.awaits, 'address')
    where q.id = any (ids);
end $$;
