-- The queue as its readers see it.

-- A run's claims hold until its row is gone, so holders has every run, and live those whose lease has not lapsed.
-- A run above newest started after this statement did. A locking read can meet its claims although it cannot see its row.
create or replace view notify._leases as
select
    (select last_run_id from notify.installation where singleton) as newest,
    array(select id from notify.run where id > 0) as holders,
    array(select id from notify.run where id > 0 and lease_until > now()) as live;

-- The queue, with each row's state.
create or replace view notify._queue as
select q.*, s.* from notify.queue q, notify._state(row(q.*)) s;

-- Deliveries in pages and bundles, in the queue and in the history, as one relation. No index reaches into a
-- page, so a look-up by id or contact_ref names id_span or ref_span too, to open only the right one.
-- A look-up by status names in_history, to pass over the parts that cannot have it.
--
-- Applications read this through notify.deliveries, and a function in a view runs with its reader's rights. So it calls
-- none, and repeats the little that it needs of notify._state and notify._page_entries.
create or replace view notify._stored_deliveries as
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

-- The same, with the tenant under which the contact's id means this person. A batch to all tenants has other tenants' contacts,
-- but a shared person's id means them under every tenant.
create or replace view notify._delivery_rows as
select d.*, case
    when d.batch_id is not null and d.batch_id in (select id from notify.batch where spec ?| '{all_tenants,rest_of}')
            and not exists (select from notify.tenant where shared)
        then coalesce((select c.tenant_id from notify.contact c where c.ref = d.contact_ref), d.tenant_id)
    else d.tenant_id
end as listed_tenant_id
from notify._stored_deliveries d;

-- The batches that may send. Recipients of one that is e-mail only need no routing, so runs claim them straight from its pages.
create or replace view notify._running_batches as
select b.id, b.tenant_id, k.urgent is true as urgent,
    k.id is null or k.required || k.recommended = notify._default_channels() and not b.has_other_choices as is_email_only
from notify.batch b
left join lateral (select * from notify.kind where name = b.spec ->> 'kind' offset 0) k on true
where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
    and b.id <> all (array(select batch_id from notify.batch_cancellation where id > 0))
    and b.tenant_id <> all (array(select t.id from notify.tenant t where t.paused));

-- Open attempts that no run holds and whose time has come. One whose members are waiting, with none
-- free to go, stays open, so that a replay after the pause repeats nothing.
create or replace view notify._due_attempts as
select a.* from notify.attempt a
where a.due_at <= now()
    and a.run_id <= (select newest from notify._leases) and a.run_id <> all ((select holders from notify._leases)::bigint[])
    and (select bool_or(standing = 'free') or not bool_or(standing = 'waiting') from notify._attempt_members(a.delivery_ids)) is not false;
