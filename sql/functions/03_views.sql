-- Runs whose claims hold. A run above last_run_id started after this statement did, and counts
-- as live: a locking read can meet its claims although it cannot see its row.
create or replace view notify.leases as
select
    (select last_run_id from notify.installation) as newest,
    array(select id from notify.run where lease_until > now()) as live;

-- The queue, with what is derived from it.
create or replace view notify.work as
select
    q.ctid as place,
    q.run_id > (select newest from notify.leases) or q.run_id = any ((select live from notify.leases)::bigint[]) as claimed,
    -- A crashed run held it, and may have sent it without a key.
    q.run_id <> 0 and exists (
        select from notify.run r where r.id = q.run_id and r.lease_until <= now() and (q.channel = 'push' or not r.keyed)
    ) as in_doubt,
    -- The one check of all that may have changed since enqueue. Null means that it may be sent.
    case
        when q.cancel_requested then 'cancelled'
        when q.batch_id = any (array(select id from notify.batch where finished_at is null and state = 'cancelled'))
            then 'batch_cancelled'
        when case when q.contact_ref <> 0 then not exists (select from notify.contact c where c.ref = q.contact_ref offset 0)
            else exists (select from notify.erasure e where e.address = q.address and e.tenant_id = q.tenant_id and q.id <= e.last_id offset 0) end
            then 'contact_removed'
        when q.batch_id = any (array(select id from notify.batch where finished_at is null and state = 'paused'))
            or q.tenant_id = any (array(select id from notify.tenant where paused))
            then 'paused'
        when q.expires_at <= now() then 'expired'
        when q.step > 0 and exists (select from notify.reached_otherwise(q.contact_ref, q.origin, q.channel, q.step))
            then 'fallback_not_needed'
        when q.optional and q.kind_id is not null and exists (
            select from notify.preference p
            where p.contact_ref = q.contact_ref and p.kind_id = q.kind_id and q.channel <> all (p.channels) offset 0)
            then 'preference_off'
        when q.channel = 'email' then (select reason from notify.consent_block(q.tenant_id, q.address, q.optional))
        when not exists (select from notify.subscription s where s.id = q.subscription_id and s.expires_at > now() offset 0)
            then 'subscription_retired'
    end as obstacle,
    q.*
from notify.queue q;

-- Unfinished and finished deliveries as one relation.
create or replace view notify.delivery_rows as
select id, tenant_id, contact_ref, origin, kind_id, batch_id, notification_id, channel, address, key,
    case
        when claimed or attempt_key is not null then 'sending'
        when deferred and due_at > now() then 'deferred'
        else 'pending'
    end as status,
    reason, attempts, maybe_duplicate, attempt_key, tries,
    null::text collate "C" as provider_id, null::text as provider_status,
    null::text as provider_detail, null::timestamptz as provider_at,
    created_at, nullif(due_at, 'infinity') as due_at, expires_at, null::timestamptz as finished_at
from notify.work
union all
select id, tenant_id, contact_ref, origin, kind_id, batch_id, notification_id, channel, address, key,
    status::text, reason, attempts, maybe_duplicate, attempt_key, tries,
    provider_id, provider_status, provider_detail, provider_at,
    created_at, null, expires_at, finished_at
from notify.history;

-- The deliveries to an address. Only a batch's queued rows take a scan, so that is made only while one is unfinished.
create or replace function notify.deliveries_to(wanted text) returns bigint[]
language sql stable as $$
    select array(
        select id from notify.history where address = wanted
        union all
        select id from notify.queue where batch_id is null and address = wanted
        union all
        select id from notify.queue
        where batch_id is not null and address = wanted and exists (select from notify.batch where finished_at is null and state <> 'draft'))
$$;

-- The documented views.

create or replace view notify.deliveries as
select d.id, t.name as tenant, c.id as contact, d.channel::text as channel, d.address, d.status, d.reason, d.attempts,
    k.name as kind, d.key, d.notification_id, d.batch_id, d.maybe_duplicate, d.provider_id, d.provider_status,
    d.created_at, d.due_at, d.expires_at, d.finished_at
from notify.delivery_rows d
join notify.tenant t on t.id = d.tenant_id
left join notify.contact c on c.ref = d.contact_ref
left join notify.kind k on k.id = d.kind_id;

create or replace view notify.kinds as
select name as id, app, label, description, required::text[], recommended::text[], meta
from notify.kind where active;

create or replace view notify.preferences as
select t.name as tenant, c.id as contact, k.name as kind, p.channels::text[]
from notify.preference p
join notify.contact c on c.ref = p.contact_ref
join notify.tenant t on t.id = c.tenant_id
join notify.kind k on k.id = p.kind_id
where k.active;

create or replace view notify.browsers as
select s.id, t.name as tenant, c.id as contact, s.label, s.created_at, nullif(s.expires_at, 'infinity') as expires_at
from notify.subscription s
join notify.contact c on c.ref = s.contact_ref
join notify.tenant t on t.id = c.tenant_id
where s.expires_at > now();
