-- Batches with their counts.

create or replace view notify._batches as
select b.id, t.name as tenant, b.subject, b.spec ->> 'kind' as kind, b.key,
    case
        when b.state in ('draft', 'cancelled') then b.state::text
        when noted.cancelled_at is not null then 'cancelled'
        when n[1] > 0 and b.state = 'paused' then 'paused'
        when n[1] > 0 and b.started_at is null then 'ready'
        when n[1] > 0 then 'running'
        when n[2] = 0 then 'failed'
        when n[3] > 0 then 'completed_with_errors'
        else 'completed'
    end as status,
    b.target, n[1] as pending, n[2] as sent, n[3] as failed, n[4] as skipped, n[5] as cancelled,
    b.fingerprint, b.last_error, b.created_by, b.finalized_by, b.created_at, b.finalized_at,
    notify._writable_time(b.starts_at) as starts_at,
    b.started_at, b.paused_at, coalesce(b.cancelled_at, noted.cancelled_at) as cancelled_at,
    b.finished_at, b.spec is null as pruned,
    b.braked_for as paused_reason, b.canary, b.held_until, to_char(b.local_start, 'YYYY-MM-DD HH24:MI:SS') as local_start
from notify.batch b
join notify.tenant t on t.id = b.tenant_id,
notify._batch_counts(b) n,
lateral (select min(c.cancelled_at) as cancelled_at from notify.batch_cancellation c where c.batch_id = b.id) noted;
