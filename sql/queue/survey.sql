-- How runs find work.

-- Every lane with due, unclaimed work, and where that work starts: by channel and tenant, in sending
-- order. A batch's pages are a lane of their own, after its rows in the queue.
create or replace function notify._survey()
returns table (channel text, tenant_id integer, lane bigint, urgent boolean, paged boolean, own_sender boolean, rationed boolean,
    due_at timestamptz, id bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    with recursive heads as (
        select c.name as channel, u.urgent, null::integer as tenant_id, -4294967296 as lane, null::timestamptz as due_at, null::bigint as id
        from notify.known_channel c, (values (true), (false)) u (urgent)
        union all
        select heads.channel, heads.urgent, next.* from heads, lateral (
            (select w.tenant_id, w.lane, w.due_at, w.id from notify._work w
            where heads.urgent and w.ready and w.urgent and w.channel = heads.channel and w.lane > heads.lane and w.lane < 0
                and not w.claimed and w.attempt_key is null
            order by w.lane, w.due_at, w.id limit 1)
            union all
            (select w.tenant_id, w.lane, w.due_at, w.id from notify._work w
            where not heads.urgent and w.ready and not w.urgent and w.channel = heads.channel and w.lane > heads.lane and w.lane < 0
                and not w.claimed and w.attempt_key is null
            order by w.lane, w.due_at, w.id limit 1)) next
    ), batches as materialized (
        select * from notify._running_batches
    )
    select l.channel::text, l.tenant_id, l.lane, l.urgent, l.paged,
        l.tenant_id in (select t.id from notify.tenant t where t.from_address is not null),
        l.channel = 'email' and not l.urgent and l.tenant_id in (select t.id from notify.tenant t where t.daily_limit is not null),
        l.due_at, l.id
    from (
        select channel, tenant_id, lane, urgent, false as paged, due_at, id from heads
        where id is not null and tenant_id <> all (array(select t.id from notify.tenant t where t.paused))
        union all
        select c.name, b.tenant_id, b.id, b.urgent, false, head.* from batches b, notify.known_channel c, lateral (
            select w.due_at, w.id from notify._work w
            where w.ready and w.channel = c.name and w.lane = b.id and w.due_at <= now() and not w.claimed and w.attempt_key is null
            order by w.due_at, w.id limit 1) head
        union all
        select (notify._default_channels())[1], b.tenant_id, b.id, b.urgent, true, head.* from batches b, lateral (
            select p.due_at, p.first_id from notify.page p where p.batch_id = b.id and p.due_at <= now()
            order by p.due_at, p.first_id limit 1) head
        where b.direct
    ) l
    where l.channel <> 'email' or l.urgent or l.tenant_id not in (select t.id from notify._held_tenants t)
    order by l.channel, l.tenant_id, l.lane > 0, l.paged, l.due_at, l.id;
end $$;
