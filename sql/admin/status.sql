-- What `status` reports.

create or replace function notify._due_work()
returns table (tenant text, channel text, due bigint, oldest_seconds double precision, oldest_notification_seconds double precision)
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
    select d.tenant, d.channel::text, sum(d.due)::bigint,
        extract(epoch from now() - min(d.oldest))::double precision,
        coalesce(extract(epoch from now() - min(d.oldest) filter (where d.lane < 0)), 0)::double precision
    from notify._due_lanes d where not d.is_at_limit
    group by d.tenant, d.channel
    order by 3 desc, 1, 2
$$;

-- The tenants whose batches have had work due for this long, while none of their deliveries ended.
-- A tenant's batches go one after another, so they are judged together.
create or replace function notify._stalled_tenants(patience interval) returns setof text
language plpgsql stable as $$
begin
    -- Planning a query on notify._due_lanes takes longer than running it.
    if not exists (select from notify.batch where finished_at is null and state = 'active' and starts_at < now() - patience) then
        return;
    end if;
    return query
    select t.name collate "default" from notify.tenant t
    where t.name in (select d.tenant from notify._due_lanes d where d.lane > 0 and not d.is_at_limit and d.oldest < now() - patience)
        and not exists (
            select from notify.batch b
            where b.tenant_id = t.id and b.state <> 'draft' and (b.finished_at > now() - patience or b.finished_at is null and exists (
                select from notify.history h where h.batch_id = b.id and h.finished_at > now() - patience offset 0)))
    order by t.name;
end $$;

create or replace function notify._describe_tenants_at_limit() returns jsonb[]
language sql stable as $$
    with held as materialized (select tenant, sum(due) as due from notify._due_lanes where is_at_limit group by 1)
    select array(
        select jsonb_build_object('tenant', t.name, 'daily_limit', t.daily_limit, 'until', t.day_ends_at, 'held', coalesce(held.due, 0))
        from notify._tenants_at_limit t left join held on held.tenant = t.name order by t.name)
$$;

-- The active kinds whose last five messages on a channel all failed over their content, the latest within a day.
create or replace function notify._failing_kinds() returns table (kind text, channel text, reason text)
language sql stable as $$
    select k.name, f.channel::text, f.reason
    from (
        select f.kind_id, f.channel, min(h.id) as first_id, (array_agg(h.reason order by h.id desc))[1] as reason
        from notify.content_failure f, notify._finished(f.delivery_id) h where h.status = 'failed'
        group by 1, 2 having count(*) >= 5 and max(h.finished_at) > now() - interval '1 day') f,
    notify._kind(f.kind_id) k
    where k.active and not exists (
        select from (select * from notify.history where id > f.first_id order by id offset 0) later
        where later.kind_id = f.kind_id and later.channel = f.channel and later.status = 'sent')
    order by 1, 2
$$;

-- The tenants that have mail waiting for a sender which a drain saw refused in the last hour.
create or replace function notify._describe_refused_senders() returns setof jsonb
language plpgsql stable as $$
begin
    -- Planning a query on notify._due_lanes takes longer than running it.
    if not exists (select from notify.refused_sender) then
        return;
    end if;
    return query
    select jsonb_build_object('address', r.address, 'tenant', t.name, 'reason', max(r.reason), 'since', min(r.since))
    from notify.refused_sender r join notify.tenant t on t.id = r.tenant_id
    where r.refused_at > now() - interval '1 hour' and not t.paused and (
        t.name in (select d.tenant from notify._due_lanes d where d.channel = 'email')
        or t.id in (select q.tenant_id from notify.queue q where q.channel = 'email' and q.reason is not null))
    group by r.address, t.name order by r.address, t.name;
end $$;

create or replace function notify._drain_state(patience interval) returns jsonb
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off set timezone = 'UTC' as $$
    select jsonb_build_object(
        'now', now(),
        'last_drain_at', (select last_drain_at from notify.installation),
        'is_copy', not notify._is_home(),
        'running_drains', (select cardinality(live) from notify._leases),
        'open_attempts', (select count(*) from notify.attempt),
        'paused_tenants', array(select name from notify.tenant where paused order by name),
        'held_tenants', case when exists (select from notify._tenants_at_limit) then notify._describe_tenants_at_limit() else '{}' end,
        'active_batches', array(select to_jsonb(b) from notify._batches b where b.id = any (array(
            select id from notify.batch where finished_at is null and state in ('active', 'paused') order by starts_at, id limit 20))
            order by b.starts_at, b.id),
        'braked_batches', array(
            select jsonb_build_object('id', b.id, 'tenant', t.name, 'reason', b.braked_for)
            from notify.batch b join notify.tenant t on t.id = b.tenant_id
            where b.finished_at is null and b.state = 'paused' and b.braked_for is not null order by b.id),
        'failing_kinds', array(select to_jsonb(k) from notify._failing_kinds() k),
        'stalled_tenants', array(select notify._stalled_tenants(patience)),
        'totals', array(
            select to_jsonb(t) from (select channel, outcome, sum(count) as count from notify.tally group by 1, 2 order by 1, 2) t),
        'refused_senders', array(select notify._describe_refused_senders()),
        'channels', array(
            select s.state || jsonb_build_object('channel', s.channel, 'backup', (
                select b.state from notify._provider_states b where b.channel = s.channel and b.provider <> s.provider and b.used))
            from notify._provider_states s where s.provider = s.channel::text order by s.channel))
$$;
