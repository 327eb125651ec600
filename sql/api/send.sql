-- Sending and cancelling notifications.

create or replace function notify.send(
    tenant text default null, contact text default null, kind text default null,
    subject text default null, body text default null, url text default null, key text default null,
    email text default null, html text default null, push_title text default null, push_body text default null,
    send_at timestamptz default null, expires_at timestamptz default null, urgent boolean default false,
    data jsonb default null, locale text default null, attachments notify.attachment[] default null,
    replace boolean default false, digest_key text default null,
    from_name text default null, reply_to text default null, thread text default null)
returns bigint language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return (notify._enqueue(coalesce(tenant, notify._implied_tenant()), contact, email, kind, key,
        subject, body, html, url, push_title, push_body, send_at, expires_at, urgent, data, locale, attachments,
        replace, digest_key, from_name, reply_to, thread, null, null)).id;
end $$;

create or replace function notify.attachment(name text, content bytea, type text default null) returns notify.attachment
language sql immutable security definer set search_path = pg_catalog, pg_temp as $$
    select (name, content, type)::notify.attachment
$$;

-- An unknown tenant or contact has nothing to cancel, which must not fail the caller's transaction.
create or replace function notify.cancel(tenant text default null, key text default null, kind text default null, contact text default null)
returns integer language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    named constant text := coalesce(tenant, notify._implied_tenant());
    owner constant integer := (select t.id from notify.tenant t where t.name = named);
    only_kind constant integer := case when kind is not null then (notify._find_kind(kind)).id end;
begin
    perform notify._require_no(notify._name_problem('key', key));
    return notify._cancel_by_key(owner, key, only_kind, contact);
end $$;

-- What this transaction has queued so far, for applications' tests.
create or replace function notify.queued()
returns table (id bigint, tenant text, contact text, email text, kind text, key text, channels text[], due_at timestamptz,
    subject text, body text, html text, url text, push_title text, push_body text, locale text, data jsonb)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select c.id, d.tenant, d.contact, d.email, d.kind, d.key, d.channels, d.due_at, f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]::jsonb
    from notify.content c, notify._content_fields(c.secret) f, lateral (
        select min(t.name) as tenant, min(p.id) as contact, min(notify._listed_address(q.channel, q.address)) as email,
            min(k.name) as kind, min(q.key) as key, array_agg(distinct q.channel::text) as channels, min(q.due_at) as due_at
        from notify.queue q
        join notify.tenant t on t.id = q.tenant_id
        left join notify.contact p on p.ref = q.contact_ref
        left join notify.kind k on k.id = q.kind_id
        where q.origin = c.id and q.contact_ref = (select r.contact_ref from notify._delivery_rows r where r.id = c.id and r.id_span @> c.id)
            and q.created_at = now() and not q.cancel_requested
            and not exists (select from notify.cancellation x where x.notification_id = c.id)) d
    where c.key_id is null and c.queued_by = pg_current_xact_id_if_assigned() and d.tenant is not null
    order by c.id
$$;
