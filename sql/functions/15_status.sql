-- What is due for each tenant and channel. Paused, cancelled and future work is not due.
create or replace function notify.due_work()
returns table (tenant text, channel text, due bigint, oldest_seconds double precision, oldest_notification_seconds double precision)
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
    select t.name, d.channel::text, sum(d.due)::bigint,
        extract(epoch from now() - min(d.oldest))::double precision,
        coalesce(extract(epoch from now() - min(d.oldest) filter (where d.lane < 0)), 0)::double precision
    from (
        select channel, lane, count(*) as due, min(due_at) as oldest from notify.queue
        where ready and channel in ('email', 'push') and lane < 0 group by 1, 2
        union all
        select channel, lane, count(*), min(due_at) from notify.queue where not ready and due_at <= now() group by 1, 2
        union all
        select c.channel, b.id, q.* from notify.batch b, unnest(enum_range(null::notify.channel)) c (channel), lateral (
            select count(*), min(due_at) from notify.queue where ready and channel = c.channel and lane = b.id and due_at <= now()) q
        where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
    ) d
    left join notify.batch b on b.id = d.lane
    join notify.tenant t on t.id = coalesce(b.tenant_id, -d.lane)
    where d.due > 0 and not t.paused and (b.id is null or b.state = 'active')
    group by t.name, d.channel
    order by 3 desc, 1, 2
$$;

create or replace function notify.drain_state() returns jsonb
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off set timezone = 'UTC' as $$
    select jsonb_build_object(
        'now', now(),
        'last_drain_at', (select last_drain_at from notify.installation),
        'running_drains', (select cardinality(live) from notify.leases),
        'open_attempts', (select count(*) from notify.attempt),
        'paused_tenants', array(select name from notify.tenant where paused order by name),
        'active_batches', array(select to_jsonb(b) from notify.batches b where b.id = any (array(
            select id from notify.batch where finished_at is null and state in ('active', 'paused') order by starts_at, id limit 20))
            order by b.starts_at, b.id),
        'channels', array(
            select jsonb_build_object(
                'channel', channel, 'refusals_in_row', s.refusals_in_row, 'last_success_at', s.last_success_at,
                'last_error', s.last_error, 'last_error_at', s.last_error_at,
                -- With nothing to try, no run would find the channel mended.
                'unavailable', s.unavailable and exists (
                    select from notify.queue q where q.channel = s.channel and (q.due_at <= now() or q.tries is not null) offset 0),
                'wait_seconds', greatest(extract(epoch from p.blocked_until - now()), 0))
            from notify.channel_state s join notify.pace p using (channel) order by channel))
$$;
