-- Bundles.

-- Turns what is left of these bundles into rows of the queue, claimed by the same run.
create or replace function notify._untie_bundles(firsts bigint[]) returns void
language plpgsql as $$
begin
    if firsts = '{}' then
        return;
    end if;
    with untied as (
        delete from notify.bundle
        where first_id = any (array(select first_id from notify.bundle where first_id = any (firsts) order by first_id for update))
        returning *
    )
    insert into notify.queue (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, field_values, created_at, due_at,
        step, optional, deferred, ready, run_id)
    select e.id, b.batch_id, e.contact_ref, b.tenant_id, b.kind_id, 'email', e.address, e.field_values::text[], b.created_at, b.due_at,
        0, b.optional, false, true, b.run_id
    from untied b, unnest(b.ids, b.contact_refs, b.addresses, b.field_values) e (id, contact_ref, address, field_values)
    where not e.id <@ b.sent;
end $$;

create or replace function notify._bundles_with(wanted bigint[]) returns bigint[]
language sql stable as $$
    select array(select first_id from notify.bundle where id_span @> any (wanted))
$$;

-- Moves those of a run's accepted deliveries that are in bundles to the history, and returns how many that were.
create or replace function notify._record_bundled(this_run bigint, sent_set int8multirange, sent_ids bigint[], provider_ids text[])
returns integer
language plpgsql set enable_hashjoin = on as $$
declare
    firsts constant bigint[] := array(
        select first_id from notify.bundle where run_id = this_run and id_span && sent_set order by first_id for update);
    recorded integer;
begin
    if firsts = '{}' then
        return 0;
    end if;
    with accepted as materialized (
        select e.*, nullif(given.provider_id, '') as provider_id
        from (
            select b.first_id, b.batch_id, b.created_at, b.tenant_id, b.kind_id, b.optional, b.sent,
                unnest(b.ids) as id, unnest(b.contact_refs) as contact_ref, unnest(b.addresses) as address
            from notify.bundle b where b.first_id = any (firsts)) e
        join unnest(sent_ids, provider_ids) given (id, provider_id) using (id)
        where not e.id <@ e.sent
    ), moved as (
        insert into notify.history (id, batch_id, contact_ref, created_at, tenant_id, kind_id, channel, status, attempts, optional,
            address, provider_id)
        select id, batch_id, contact_ref, created_at, tenant_id, kind_id, 'email', 'sent', 1, optional, address, provider_id from accepted
    ), progress as materialized (
        select first_id, count(*) as count from accepted group by first_id
    ), finished as (
        delete from notify.bundle b using progress p where b.first_id = p.first_id and b.unsent = p.count
    ), advanced as (
        update notify.bundle b set sent = b.sent + sent_set * multirange(b.id_span), unsent = b.unsent - p.count
        from progress p where b.first_id = p.first_id and b.unsent > p.count
    )
    select count(*) into recorded from accepted;
    return recorded;
end $$;
