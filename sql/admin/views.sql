-- What `status` reads.

-- What is due in each lane, and whether the daily limit holds it. Paused, cancelled and future work is not due,
-- nor is an open attempt during its quiet hours. What the limit has held is due from when that ended.
create or replace view notify._due_lanes as
select t.name as tenant, d.channel, d.lane, d.due, counted.toward_limit and t.id in (select id from notify._tenants_at_limit) as is_at_limit,
    case when counted.toward_limit and u.held_until > d.oldest then least(u.held_until, now()) else d.oldest end as oldest
from (
    select channel, lane, urgent, count(*) as due, min(due_at) as oldest
    from (
        select * from notify._queue where lane < 0 and ready
        union all
        select * from notify._queue where not ready and due_at <= now()
        union all
        select q.* from notify._running_batches b, lateral (
            select * from notify._queue where lane = b.id and ready and due_at <= now() offset 0) q) q,
        notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id, q.urgent) quiet
    where not q.is_withheld and (q.attempt_key is null or quiet.until is null)
    group by 1, 2, 3
    union all
    select p.channel, p.batch_id, false, sum(notify._due_in_page(p.due_at, p.spacing, p.size - p.taken)), min(p.due_at)
    from notify._running_batches b, notify._due_pages(b.id) p group by 1, 2
    union all
    select 'email', batch_id, false, sum(unsent), min(due_at) from notify.bundle group by 2
) d
join notify.tenant t on t.id = case when d.lane < 0 then -d.lane else (select b.tenant_id from notify.batch b where b.id = d.lane) end
left join notify.daily_use u on u.tenant_id = t.id,
lateral (
    select notify._counts_toward_limit(d.channel, d.urgent or d.lane in (select id from notify._running_batches where urgent)) as toward_limit
) counted
where d.due > 0 and not t.paused and (d.lane < 0 or d.lane in (select id from notify._running_batches));

create or replace view notify._provider_states as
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
