-- Queueing failed deliveries again.

-- Puts failed deliveries back in the queue, for today's destination, and returns how many. Those of a cancelled
-- batch or a removed contact stay failed, as do those for which another channel of the chain has taken over.
create or replace function notify._revive(ids bigint[]) returns bigint
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    batches constant bigint[] := array(select distinct batch_id from notify.history where id = any (ids) and batch_id is not null);
    open_batches bigint[];
begin
    perform from notify.batch where id = any (batches) order by id for update;
    perform notify._apply_batch_cancellations();
    open_batches := array(select id from notify.batch where id = any (batches) and state <> 'cancelled' and spec is not null);
    with failed as (
        delete from notify.history h
        where h.id = any (ids) and h.status = 'failed' and h.address is not null and not h.withdrawn
            and (h.batch_id is null or h.batch_id = any (open_batches))
            and (h.batch_id is null or (select notify._shared_tenant()) is null or not notify._is_outsider(h.tenant_id, h.contact_ref))
            and not exists (select from notify._reached_otherwise(h.contact_ref, h.origin, h.channel, h.step))
            and not (h.step > 0 and exists (
                select from notify._queued_for(h.contact_ref, h.origin) f where f.step > h.step and not (f.deferred and f.due_at > now())))
        returning h.*
    ), queued as (
        insert into notify.queue (id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, due_at, deferred, ready)
        select id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, now(), false, true
        from failed
    )
    select coalesce(array_agg(id), '{}'), array_agg(distinct batch_id) into ids, open_batches from failed;
    perform notify._reopen_batches(open_batches);

    -- A chain starts again from its first step, or two of its channels could succeed at once.
    update notify.queue f set deferred = true, ready = false, due_at = 'infinity'
    where f.id = any (ids) and f.step > 1 and exists (
        select from notify._queued_for(f.contact_ref, f.origin) s where s.step between 1 and f.step - 1 and s.id = any (ids));
    perform notify._readdress(ids);
    return cardinality(ids);
end $$;

create or replace function notify._retry_batch(this_batch bigint, contact text) returns bigint
language plpgsql as $$
declare
    b notify.batch := notify._lock_batch(this_batch);
    person bigint := case when contact is not null then (notify._find_contact(b.spec ->> 'tenant', contact)).ref end;
    revived bigint;
begin
    if b.state in ('draft', 'cancelled') then
        perform notify._refuse('batch ' || this_batch || ' is ' || case b.state when 'draft' then 'a draft' else 'cancelled' end
            || ', so it cannot be retried');
    end if;
    revived := notify._revive(array(
        select id from notify.history where batch_id = this_batch and status = 'failed' and (person is null or contact_ref = person)));
    if revived = 0 then
        perform notify._refuse('batch ' || this_batch || ' has no failed recipient to retry');
    end if;
    return revived;
end $$;

-- Those of these failed deliveries whose kind has had another template since their call. A digest has no data of its own to check.
create or replace function notify._outdated_templates(ids bigint[])
returns table (id bigint, notification_id bigint, contact_ref bigint, address text, template_id integer) language sql stable as $$
    select h.id, h.notification_id, h.contact_ref, h.address, k.template_id
    from notify.history h, notify._content(h.notification_id) c, notify._kind(h.kind_id) k
    where h.id = any (ids) and h.status = 'failed' and c.items is null and c.template_id <> k.template_id
$$;

-- Gives each its kind's present template and the contact's present fields, if the call fits. Returns how many fit.
create or replace function notify._renew_templates(ids bigint[], calls jsonb) returns integer
language sql set plan_cache_mode = force_generic_plan as $$
    with fitting as materialized (
        select o.notification_id, t.id as template_id, array(
            select coalesce(notify._field_value(f, p.id, coalesce(p.email, notify._bare_address(o.contact_ref, o.address)), p.name, p.attributes), '')
            from unnest(t.fields) f) as field_values
        from notify._outdated_templates(ids) o
        join jsonb_to_recordset(calls) call (id bigint, data jsonb, url text) using (id)
        join notify.template t on t.id = o.template_id
        left join lateral notify._contact(o.contact_ref) p on true
        where notify._needs_problem('', t.needs, call.data, call.url) is null
    ), renewed as (
        update notify.content c set template_id = f.template_id, field_values = f.field_values
        from fitting f where c.id between f.notification_id and f.notification_id
    )
    select count(*)::integer from fitting
$$;
