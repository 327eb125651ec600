-- A run's claims hold until its row is gone. A run above last_run_id started after this statement
-- did, and counts too: a locking read can meet its claims although it cannot see its row.
create or replace view notify.leases as
select
    (select last_run_id from notify.installation) as newest,
    array(select id from notify.run) as holders,
    array(select id from notify.run where lease_until > now()) as live;

-- The tenants that have reached their daily limit.
create or replace view notify.held_tenants as
select t.id, t.name, t.daily_limit, u.day_ends_at from notify.tenant t join notify.daily_use u on u.tenant_id = t.id
where t.daily_limit is not null and u.used >= t.daily_limit and u.day_ends_at > now();

-- Whether an item is in a digest that may yet be sent. One that is not has gone, or never will.
create or replace function notify.unsent_digest_of(item notify.history) returns table (is_listed boolean)
language sql stable as $$
    select exists (select from notify.content c where c.id = item.digest_id and item.id = any (c.items)) and exists (
        select from notify.queue q where q.contact_ref = item.contact_ref and q.origin = item.digest_id
        union all
        select from notify.history h where h.contact_ref = item.contact_ref and h.origin = item.digest_id and h.status = 'failed')
$$;

-- What applications' cancellations mean for a notification, which may be a digest.
create or replace function notify.cancellation_obstacle(notification bigint, is_in_attempt boolean) returns text
language plpgsql stable as $$
begin
    if exists (select from notify.cancellation where notification_id = notification) then
        return 'cancelled';
    end if;
    return (
        select 'item_cancelled' from notify.content d, notify.cancellation c
        where not is_in_attempt and d.id = notification and d.items is not null and c.notification_id = any (d.items) limit 1);
end $$;

-- The queue, with what is derived from it.
create or replace view notify.work as
select
    q.ctid as place,
    q as queued,
    q.run_id > (select newest from notify.leases) or q.run_id = any ((select holders from notify.leases)::bigint[]) as claimed,
    -- The mailer that may have sent it already.
    case when q.with_backup then 'backup' when q.maybe_duplicate then 'main' else 'none' end as doubt,
    -- The one check of all that may have changed since enqueue. Null means that it may be sent.
    case
        when q.cancel_requested then 'cancelled'
        when q.notification_id is not null and exists (select from notify.cancellation)
            and notify.cancellation_obstacle(q.notification_id, q.attempt_key is not null) is not null
            then notify.cancellation_obstacle(q.notification_id, q.attempt_key is not null)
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
        when q.step > 0 and exists (select from notify.reached_otherwise(q.contact_ref, q.origin, q.channel, q.step))
            then 'fallback_not_needed'
        when q.optional and q.kind_id is not null and exists (
            select from notify.preference p
            where p.contact_ref = q.contact_ref and p.kind_id = q.kind_id and q.channel <> all (p.channels) offset 0)
            then 'preference_off'
        -- notify.readdress leaves the reason why it found no destination. An erased address has none.
        when q.address is null then case when q.reason in ('duplicate_address', 'no_subscription') then q.reason else 'no_address' end
        when q.kind_id = any (array(select id from notify.quiet_kinds)) and not q.urgent
            and notify.quiet_until(q.kind_id, q.contact_ref, q.tenant_id) is not null
            then 'quiet_hours'
        else (select reason from notify.destination_lost(q))
    end as obstacle,
    q.*
from notify.queue q;

-- What an obstacle makes of a delivery. One that is pending with a time goes back to the release
-- stage until then. An obstacle that is not listed here is an error, never a guess.
create or replace function notify.consequence(obstacle text, delivery bigint, out next text, out not_before timestamptz)
language plpgsql stable strict as $$
begin
    case obstacle
        when 'paused' then
            next := 'pending';
        when 'moved', 'item_cancelled' then
            next := 'pending';
            not_before := now();
        when 'quiet_hours' then
            next := 'pending';
            not_before := (select notify.quiet_until(q.kind_id, q.contact_ref, q.tenant_id) from notify.queue q where q.id = delivery);
        when 'cancelled', 'batch_cancelled', 'contact_removed' then
            next := 'cancelled';
        when 'expired', 'fallback_not_needed', 'preference_off', 'suppressed', 'unsubscribed',
            'no_address', 'duplicate_address', 'no_subscription', 'subscription_retired' then
            next := 'skipped';
    end case;
end $$;

-- Those of a page who are still in it, among the next ones.
create or replace function notify.page_entries(p notify.page, most integer)
returns table (id bigint, contact_ref bigint, address text, field_values text, due_at timestamptz)
language sql stable as $$
    select e.id, e.contact_ref, e.address, e.field_values, p.due_at + p.spacing * e.place
    from (
        select unnest(p.ids[p.taken + 1 : p.taken + most]) as id,
            unnest(p.contact_refs[p.taken + 1 : p.taken + most]) as contact_ref,
            unnest(p.addresses[p.taken + 1 : p.taken + most]) as address,
            unnest(p.field_values[p.taken + 1 : p.taken + most]) as field_values,
            generate_series(0, most - 1) as place) e
    where e.contact_ref is not null
$$;

-- Ids or refs as a set, which a page's span is tested against in one search.
create or replace function notify.as_spans(numbers bigint[]) returns int8multirange
language sql immutable as $$
    select range_agg(int8range(n, n + 1)) from unnest(numbers) n
$$;

-- Deliveries in pages and bundles, in the queue and in the history, as one relation. No index reaches into a
-- page, so a look-up by id or contact_ref names id_span or ref_span too, to open only the right one.
-- A look-up by status names in_history, to pass over the parts that cannot have it.
create or replace view notify.delivery_rows as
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
    select *, run_id = any ((select live from notify.leases)::bigint[]) or attempt_key is not null as is_sending,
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
-- This is notify.page_entries, which the view cannot call: its readers would need the right to.
from notify.page p, lateral (
    select unnest(p.ids) as id, unnest(p.contact_refs) as contact_ref, unnest(p.addresses) as address,
        generate_series(-p.taken, p.size - p.taken - 1) as place) e,
    -- The sweep takes them out of the page.
    lateral (select e.contact_ref in (select contact_ref from notify.erasure) as is_removed) r
where e.place >= 0 and e.contact_ref is not null
union all
select e.id, b.tenant_id, e.contact_ref, -b.batch_id, b.kind_id, b.batch_id, null, 'email', e.address, null::text collate "C",
    case when b.run_id = any ((select live from notify.leases)::bigint[]) then 'sending' else 'pending' end, null,
    0, false, null, null, null::text collate "C", null, null, null, b.created_at, b.due_at, null, null, b.id_span, b.ref_span, false
from notify.bundle b, lateral (select unnest(b.ids) as id, unnest(b.contact_refs) as contact_ref, unnest(b.addresses) as address) e
where not e.id <@ b.sent;

-- The deliveries to an address. Only a batch's unfinished rows take a scan, so that is made only while there are any.
create or replace function notify.deliveries_to(wanted text) returns bigint[]
language sql stable as $$
    select array(
        select id from notify.history where address = wanted
        union all
        select id from notify.queue where batch_id is null and address = wanted
        union all
        select id from notify.queue
        where batch_id is not null and address = wanted and exists (select from notify.batch where finished_at is null and state <> 'draft')
        union all
        select e.id from notify.page p, notify.page_entries(p, p.size - p.taken) e where wanted = any (p.addresses) and e.address = wanted
        union all
        select b.ids[array_position(b.addresses, wanted collate "C")] from notify.bundle b where wanted = any (b.addresses))
$$;

-- The documented views. Applications' views depend on them, so columns are only ever added at the end.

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
