-- Applications' own views depend on these, so columns are only ever added at the end.

create or replace view notify.deliveries as
select d.id, t.name as tenant, c.id as contact, d.channel::text as channel, d.address, d.status, d.reason, d.attempts,
    k.name as kind, d.key, d.notification_id, d.batch_id, d.maybe_duplicate, d.provider_id, d.provider_status,
    d.created_at, d.due_at, d.expires_at, d.finished_at
from notify._delivery_rows d
join notify.tenant t on t.id = d.listed_tenant_id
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
from notify._subscriptions s
join notify.contact c on c.ref = s.contact_ref
join notify.tenant t on t.id = c.tenant_id
where s.expires_at > now();

-- Documented, so columns are only ever added at the end. The results, which read all of a batch's deliveries,
-- are counted only for a query that names one.
create or replace view notify.batch_status as
select b.id, t.name as tenant, b.key, b.spec ->> 'kind' as kind, b.subject, b.target,
    (progress).status, (progress).pending, (progress).sent, (progress).failed, (progress).skipped, (progress).cancelled,
    (results).delivered, (results).bounced, (results).complained, (results).unsubscribed,
    b.braked_for as paused_reason, b.created_at, b.starts_at, b.finished_at
from notify.batch b join notify.tenant t on t.id = b.tenant_id,
lateral (select notify._batch_figures(b.id, false) as progress, notify._batch_figures(b.id, true) as results offset 0) figures
where b.spec is not null;
