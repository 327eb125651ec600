-- What is due in each lane, and whether the daily limit holds it. Paused, cancelled and future work is not due,
-- nor is an open attempt during its quiet hours. What the limit has held is due from when that ended.
create or replace view notify.due_lanes as
select t.name as tenant, d.channel, d.lane, d.due, r.is_rationed and t.id in (select id from notify.held_tenants) as is_held,
    case when r.is_rationed and u.held_until > d.oldest then least(u.held_until, now()) else d.oldest end as oldest
from (
    select channel, lane, urgent, count(*) as due, min(due_at) as oldest
    from (
        select * from notify.queue where ready and channel = any (array(select name from notify.known_channel)) and lane < 0
        union all
        select * from notify.queue where not ready and due_at <= now()
        union all
        select q.* from notify.running_batches b, notify.known_channel c, lateral (
            select * from notify.queue where ready and channel = c.name and lane = b.id and due_at <= now() offset 0) q) q
    where attempt_key is null or urgent or kind_id is null or kind_id <> all (array(select id from notify.quiet_kinds))
        or notify.quiet_until(kind_id, contact_ref, tenant_id) is null
    group by 1, 2, 3
    union all
    select p.channel, p.batch_id, false, sum(notify.due_in_page(p.due_at, p.spacing, p.size - p.taken)), min(p.due_at)
    from notify.running_batches b join notify.page p on p.batch_id = b.id and p.due_at <= now() group by 1, 2
) d
left join notify.batch b on b.id = d.lane
join notify.tenant t on t.id = coalesce(b.tenant_id, -d.lane)
left join notify.daily_use u on u.tenant_id = t.id,
lateral (
    select d.channel = 'email' and not d.urgent and d.lane not in (select id from notify.running_batches where urgent) as is_rationed) r
where d.due > 0 and not t.paused and (b.id is null or b.state = 'active');

create or replace function notify.due_work()
returns table (tenant text, channel text, due bigint, oldest_seconds double precision, oldest_notification_seconds double precision)
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
    select d.tenant, d.channel::text, sum(d.due)::bigint,
        extract(epoch from now() - min(d.oldest))::double precision,
        coalesce(extract(epoch from now() - min(d.oldest) filter (where d.lane < 0)), 0)::double precision
    from notify.due_lanes d where not d.is_held
    group by d.tenant, d.channel
    order by 3 desc, 1, 2
$$;

-- The tenants whose batches have had work due for this long, while none of their deliveries ended.
-- A tenant's batches go one after another, so they are judged together.
create or replace function notify.stalled_tenants(patience interval) returns setof text
language plpgsql stable as $$
begin
    -- Planning a query on notify.due_lanes takes longer than running it.
    if not exists (select from notify.batch where finished_at is null and state = 'active' and starts_at < now() - patience) then
        return;
    end if;
    return query
    select t.name collate "default" from notify.tenant t
    where t.name in (select d.tenant from notify.due_lanes d where d.lane > 0 and not d.is_held and d.oldest < now() - patience)
        and not exists (
            select from notify.batch b
            where b.tenant_id = t.id and b.state <> 'draft' and (b.finished_at > now() - patience or b.finished_at is null and exists (
                select from notify.history h where h.batch_id = b.id and h.finished_at > now() - patience offset 0)))
    order by t.name;
end $$;

create or replace function notify.describe_held_tenants() returns jsonb[]
language sql stable as $$
    with held as materialized (select tenant, sum(due) as due from notify.due_lanes where is_held group by 1)
    select array(
        select jsonb_build_object('tenant', t.name, 'daily_limit', t.daily_limit, 'until', t.day_ends_at, 'held', coalesce(held.due, 0))
        from notify.held_tenants t left join held on held.tenant = t.name order by t.name)
$$;

create or replace view notify.provider_states as
select c.name as channel, c.name::text || suffix as provider, s.name is not null as used, jsonb_build_object(
    'refusals_in_row', coalesce(s.refusals_in_row, 0), 'independent', s.independent, 'moved_at', s.moved_at,
    'last_success_at', s.last_success_at, 'last_error', s.last_error, 'last_error_at', s.last_error_at,
    -- With nothing to try, no run would find the provider mended. A backup that has sent all there was proves nothing.
    'unavailable', s.unavailable and (
        exists (select from notify.queue q where q.channel = s.channel and (q.due_at <= now() or q.tries is not null) offset 0)
        or exists (select from notify.page g where g.channel = s.channel and g.due_at <= now())
        or exists (
            select from notify.provider b where b.name = s.name || ' backup' and b.last_success_at > s.last_error_at - interval '1 hour')),
    'wait_seconds', greatest(extract(epoch from p.blocked_until - now()), 0)) as state
from notify.known_channel c
cross join (values (''), (' backup')) role (suffix)
left join notify.provider s on s.name = c.name::text || suffix
left join notify.pace p on p.provider = s.name;

create or replace function notify.drain_state(patience interval) returns jsonb
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off set timezone = 'UTC' as $$
    select jsonb_build_object(
        'now', now(),
        'last_drain_at', (select last_drain_at from notify.installation),
        'is_copy', not notify.is_home(),
        'running_drains', (select cardinality(live) from notify.leases),
        'open_attempts', (select count(*) from notify.attempt),
        'paused_tenants', array(select name from notify.tenant where paused order by name),
        'held_tenants', case when exists (select from notify.held_tenants) then notify.describe_held_tenants() else '{}' end,
        'active_batches', array(select to_jsonb(b) from notify.batches b where b.id = any (array(
            select id from notify.batch where finished_at is null and state in ('active', 'paused') order by starts_at, id limit 20))
            order by b.starts_at, b.id),
        'braked_batches', array(
            select jsonb_build_object('id', b.id, 'tenant', t.name, 'reason', b.braked_for)
            from notify.batch b join notify.tenant t on t.id = b.tenant_id
            where b.finished_at is null and b.state = 'paused' and b.braked_for is not null order by b.id),
        'stalled_tenants', array(select notify.stalled_tenants(patience)),
        'totals', array(
            select to_jsonb(t) from (select channel, outcome, sum(count) as count from notify.tally group by 1, 2 order by 1, 2) t),
        'refused_senders', array(
            select jsonb_build_object('tenant', t.name, 'reason', r.reason, 'since', r.since)
            from notify.refused_sender r join notify.tenant t on t.id = r.tenant_id
            where exists (select from notify.queue q, notify.provider p
                    where p.name = r.provider and q.channel = p.channel and q.tenant_id = t.id and q.tries is not null offset 0)
            order by t.name),
        'channels', array(
            select s.state || jsonb_build_object('channel', s.channel, 'backup', (
                select b.state from notify.provider_states b where b.channel = s.channel and b.provider <> s.provider and b.used))
            from notify.provider_states s where s.provider = s.channel::text order by s.channel))
$$;
