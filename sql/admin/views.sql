-- What `status` reads.

-- What is due in each lane, and whether the daily limit holds it. Paused, cancelled and future work is not due,
-- nor is an open attempt during its quiet hours. What the limit has held is due from when that ended.
create or replace view notify._due_lanes as
select t.name as tenant, d.channel, d.lane, d.due, r.is_rationed and t.id in (select id from notify._held_tenants) as is_held,
    case when r.is_rationed and u.held_until > d.oldest then least(u.held_until, now()) else d.oldest end as oldest
from (
    select channel, lane, urgent, count(*) as due, min(due_at) as oldest
    from (
        select * from notify.queue where ready and channel = any (array(select name from notify.known_channel)) and lane < 0
        union all
        select * from notify.queue where not ready and due_at <= now()
        union all
        select q.* from notify._running_batches b, notify.known_channel c, lateral (
            select * from notify.queue where ready and channel = c.name and lane = b.id and due_at <= now() offset 0) q) q
    where attempt_key is null or urgent or kind_id is null or kind_id <> all (array(select id from notify._quiet_kinds))
        or notify._quiet_until(kind_id, contact_ref, tenant_id) is null
    group by 1, 2, 3
    union all
    select p.channel, p.batch_id, false, sum(notify._due_in_page(p.due_at, p.spacing, p.size - p.taken)), min(p.due_at)
    from notify._running_batches b join notify.page p on p.batch_id = b.id and p.due_at <= now() group by 1, 2
) d
left join notify.batch b on b.id = d.lane
join notify.tenant t on t.id = coalesce(b.tenant_id, -d.lane)
left join notify.daily_use u on u.tenant_id = t.id,
lateral (
    select d.channel = 'email' and not d.urgent and d.lane not in (select id from notify._running_batches where urgent) as is_rationed) r
where d.due > 0 and not t.paused and (b.id is null or b.state = 'active');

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
