-- The queue as its readers see it.

-- A run's claims hold until its row is gone. A run above last_run_id started after this statement
-- did, and counts too: a locking read can meet its claims although it cannot see its row.
create or replace view notify._leases as
select
    (select last_run_id from notify.installation) as newest,
    array(select id from notify.run) as holders,
    array(select id from notify.run where lease_until > now()) as live;

-- The queue, with what is derived from it.
create or replace view notify._work as
select
    q.ctid as place,
    q as queued,
    q.run_id > (select newest from notify._leases) or q.run_id = any ((select holders from notify._leases)::bigint[]) as claimed,
    -- The mailer that may have sent it already.
    case when q.with_backup then 'backup' when q.maybe_duplicate then 'main' else 'none' end as doubt,
    -- The one check of all that may have changed since enqueue. Null means that it may be sent.
    case
        when q.cancel_requested then 'cancelled'
        when q.notification_id is not null and exists (select from notify.cancellation)
            and notify._cancellation_obstacle(q.notification_id, q.attempt_key is not null) is not null
            then notify._cancellation_obstacle(q.notification_id, q.attempt_key is not null)
        when q.batch_id = any (array(select id from notify.batch where finished_at is null and state = 'cancelled'))
            then 'batch_cancelled'
        when case when q.contact_ref <> 0 then not exists (select from notify.contact c where c.ref = q.contact_ref offset 0)
            else exists (
                select from notify.erasure e where e.address = q.address and e.tenant_id = q.tenant_id and q.id <= e.last_id
                    and not exists (select from notify.contact c where c.tenant_id = e.tenant_id and c.email = e.address offset 0)
                offset 0) end
            then 'contact_removed'
        when q.batch_id = any (array(select id from notify.batch where finished_at is null and state = 'paused'))
            or q.tenant_id = any (array(select id from notify.tenant where paused))
            then 'paused'
        when q.expires_at <= now() then 'expired'
        when q.awaits = 'route' then null
        when q.step > 0 and exists (select from notify._reached_otherwise(q.contact_ref, q.origin, q.channel, q.step))
            then 'fallback_not_needed'
        when q.optional and q.kind_id is not null and exists (
            select from notify.preference p
            where p.contact_ref = q.contact_ref and p.kind_id = q.kind_id and q.channel <> all (p.channels) offset 0)
            then 'preference_off'
        -- notify._readdress leaves the reason why it found no destination. An erased address has none.
        when q.address is null then case when q.reason in ('duplicate_address', 'no_subscription') then q.reason else 'no_address' end
        when q.kind_id = any (array(select id from notify._quiet_kinds)) and not q.urgent
            and notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id) is not null
            then 'quiet_hours'
        else (select reason from notify._destination_lost(q))
    end as obstacle,
    q.*
from notify.queue q;

-- Deliveries in pages and bundles, in the queue and in the history, as one relation. No index reaches into a
-- page, so a look-up by id or contact_ref names id_span or ref_span too, to open only the right one.
-- A look-up by status names in_history, to pass over the parts that cannot have it.
create or replace view notify._delivery_rows as
select id, tenant_id, contact_ref, origin, kind_id, batch_id, notification_id, channel, address, key,
    case
        when s.is_sending then 'sending'
        when s.is_cancelled then 'cancelled'
        when deferred and due_at > now() then 'deferred'
        else 'pending'
    end as status,
    case when not s.is_sending and s.is_cancelled then 'cancelled' else reason end as reason,
    attempts, maybe_duplicate, attempt_key, tries,
    null::text collate "C" as provider_id, null::text as provider_status,
    null::text as provider_detail, null::timestamptz as provider_at,
    created_at, nullif(due_at, 'infinity') as due_at, expires_at, null::timestamptz as finished_at,
    '(,)'::int8range as id_span, '(,)'::int8range as ref_span, false as in_history
-- With more than one relation here, a join to the view could not use the queue's indexes.
from (
    select *, run_id = any ((select live from notify._leases)::bigint[]) or attempt_key is not null as is_sending,
        -- The sweep moves it to the history.
        exists (select from notify.cancellation c where c.notification_id = q.notification_id) as is_cancelled
    from notify.queue q) s
union all
select id, tenant_id, contact_ref, origin, kind_id, batch_id, notification_id, channel, address, key,
    status::text, reason, attempts, maybe_duplicate, attempt_key, tries,
    provider_id, provider_status, provider_detail, provider_at,
    created_at, null, expires_at, finished_at, '(,)', '(,)', true
from notify.history
union all
select e.id, p.tenant_id, e.contact_ref, -p.batch_id, p.kind_id, p.batch_id, null, p.channel,
    case when p.channel = 'email' and not r.is_removed then e.address end, null::text collate "C",
    case when r.is_removed then 'cancelled' else 'pending' end, case when r.is_removed then 'contact_removed' end,
    0, false, null, null, null::text collate "C", null, null, null,
    p.created_at, nullif(p.due_at, 'infinity') + p.spacing * e.place, null, null, p.id_span, p.ref_span, false
-- This is notify._page_entries, which the view cannot call: its readers would need the right to.
from notify.page p, lateral (
    select unnest(p.ids) as id, unnest(p.contact_refs) as contact_ref, unnest(p.addresses) as address,
        generate_series(-p.taken, p.size - p.taken - 1) as place) e,
    -- The sweep takes them out of the page.
    lateral (select e.contact_ref in (select contact_ref from notify.erasure) as is_removed) r
where e.place >= 0 and e.contact_ref is not null
union all
select e.id, b.tenant_id, e.contact_ref, -b.batch_id, b.kind_id, b.batch_id, null, 'email', e.address, null::text collate "C",
    case when b.run_id = any ((select live from notify._leases)::bigint[]) then 'sending' else 'pending' end, null,
    0, false, null, null, null::text collate "C", null, null, null, b.created_at, b.due_at, null, null, b.id_span, b.ref_span, false
from notify.bundle b, lateral (select unnest(b.ids) as id, unnest(b.contact_refs) as contact_ref, unnest(b.addresses) as address) e
where not e.id <@ b.sent;

-- The batches that may send. A direct one is e-mail alone, so its recipients need no routing and
-- stay in their pages until a run claims them. The others' go through the release stage.
create or replace view notify._running_batches as
select b.id, b.tenant_id, k.urgent is true as urgent,
    k.id is null or k.required || k.recommended = notify._default_channels() and not b.has_other_choices as direct
from notify.batch b
left join notify.kind k on k.name = b.spec ->> 'kind'
where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
    and b.tenant_id <> all (array(select t.id from notify.tenant t where t.paused));

-- Open attempts that no run holds and whose time has come. One whose members are held, with none
-- free to go, stays open: a replay after the pause then repeats nothing.
create or replace view notify._due_attempts as
select a.* from notify.attempt a, notify._leases l
where a.due_at <= now() and a.run_id <= l.newest and a.run_id <> all (l.holders)
    and (select bool_or(standing = 'free') or not bool_or(standing = 'held') from notify._attempt_members(a)) is not false;
