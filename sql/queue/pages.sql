-- Pages, in which a batch's recipients wait, many to a row. Each recipient leaves once, under the page's lock:
-- into a bundle if a run can simply mail them, and otherwise into the queue, to be routed like any notification.

-- The next recipients of a page, up to this many. One who was taken out of turn has left a gap.
create or replace function notify._page_entries(p notify.page, most integer)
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

-- How many of a page's recipients are due.
create or replace function notify._due_in_page(first_due timestamptz, spacing interval, remaining integer) returns integer
language sql stable as $$
    select case
        when first_due > now() then 0
        when spacing = '0' then remaining
        else least(remaining, floor(extract(epoch from now() - first_due) / extract(epoch from spacing)) + 1)::integer
    end
$$;

-- Locks the pages that hold each batch's next due recipients, up to its quota, and says how many each page gives.
-- A null quota is what the batch before it has left of its own.
create or replace function notify._lock_due_pages(batches bigint[], quotas integer[], out pages bigint[], out shares integer[])
language plpgsql as $$
declare
    page record;
    wanted integer;
begin
    pages := '{}';
    shares := '{}';
    for i in 1 .. cardinality(batches) loop
        wanted := coalesce(quotas[i], wanted);
        while wanted > 0 loop
            select p.first_id, least(notify._due_in_page(p.due_at, p.spacing, p.size - p.taken), wanted) as share into page
            from notify.page p
            where p.batch_id = batches[i] and p.due_at <= now() and p.first_id <> all (pages)
            order by p.due_at, p.first_id limit 1 for update skip locked;
            exit when not found;
            pages := pages || page.first_id;
            shares := shares || page.share;
            wanted := wanted - page.share;
        end loop;
    end loop;
end $$;

-- Takes each page's share off its front.
create or replace function notify._advance_pages(pages bigint[], shares integer[]) returns void
language plpgsql as $$
begin
    delete from notify.page p using unnest(pages, shares) given (id, share)
    where p.first_id between given.id and given.id and p.taken + given.share = p.size;
    update notify.page p set taken = p.taken + given.share, due_at = p.due_at + p.spacing * given.share
    from unnest(pages, shares) given (id, share) where p.first_id between given.id and given.id;
end $$;

-- Copies those of each page's share who are in the set to the queue, unrouted, and returns their ids.
create or replace function notify._queue_recipients(pages bigint[], shares integer[], id_set int8multirange) returns bigint[]
language plpgsql as $$
declare
    ids bigint[];
begin
    with queued as (
        insert into notify.queue (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, field_values, created_at, due_at,
            step, optional, deferred, ready, awaits, reason)
        select e.id, p.batch_id, e.contact_ref, p.tenant_id, p.kind_id, p.channel, e.address, e.field_values::text[], p.created_at,
            e.due_at, 0, true, false, false, 'route', case when e.contact_ref = any (p.sharing_refs) then 'duplicate_address' end
        from unnest(pages, shares) given (id, share)
        join notify.page p on p.first_id between given.id and given.id,
        notify._page_entries(p, given.share) e
        where e.id <@ id_set
        returning id
    )
    select array_agg(id) into ids from queued;
    return ids;
end $$;

-- Moves each batch's next due recipients to the queue, and returns their ids.
create or replace function notify._unpack_pages(batches bigint[], quotas integer[]) returns bigint[]
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    due constant record := notify._lock_due_pages(batches, quotas);
    ids constant bigint[] := notify._queue_recipients(due.pages, due.shares, '{(,)}');
begin
    perform notify._advance_pages(due.pages, due.shares);
    return ids;
end $$;

-- Moves these deliveries and these contacts to the queue out of turn, where they can be cancelled or
-- erased, and leaves nothing of them in any page or bundle.
create or replace function notify._take_out_of_pages(deliveries bigint[], contacts bigint[]) returns void
language plpgsql as $$
declare
    id_set constant int8multirange := notify._as_spans(deliveries);
    ref_set constant int8multirange := notify._as_spans(contacts);
    p notify.page;
    leaving int8multirange;
begin
    for p in
        select * from notify.page where id_span && id_set or ref_span && ref_set and contact_refs && contacts order by first_id for update
    loop
        leaving := notify._as_spans(array(select id from notify._page_entries(p, p.size) where id <@ id_set or contact_ref <@ ref_set));
        perform notify._queue_recipients(array[p.first_id], array[p.size], leaving);
        update notify.page set (contact_refs, addresses, field_values) = (
            select array_agg(case when stays then ref end order by place), array_agg(case when stays then address end order by place),
                array_agg(case when stays then field_values end order by place)
            from unnest(p.ids, p.contact_refs, p.addresses, p.field_values) with ordinality e (id, ref, address, field_values, place),
                lateral (select (id <@ id_set or ref <@ ref_set) is not true as stays) s)
        where first_id = p.first_id;
        delete from notify.page emptied where first_id = p.first_id and not exists (select from notify._page_entries(emptied, p.size));
    end loop;
    -- This comes last, because a claim that held one of the pages has made its bundle by now.
    perform notify._unbundle(array(select first_id from notify.bundle where id_span && id_set or ref_span && ref_set), '{(,)}');
end $$;

-- Ends about this many recipients of cancelled batches, and returns how many.
create or replace function notify._cancel_pages(most integer) returns integer
language plpgsql as $$
declare
    p notify.page;
    cancelled integer := 0;
begin
    while cancelled < most loop
        delete from notify.page where first_id = (
            select page.first_id from notify._cancelled_batches b,
                lateral (select first_id from notify.page where batch_id = b.id limit 1 for update skip locked) page
            limit 1)
        returning * into p;
        exit when not found;
        insert into notify.history (id, batch_id, contact_ref, created_at, tenant_id, kind_id, channel, address, status, reason)
        select e.id, p.batch_id, e.contact_ref, p.created_at, p.tenant_id, p.kind_id, p.channel,
            notify._listed_address(p.channel, e.address), 'cancelled', 'batch_cancelled'
        from notify._page_entries(p, p.size) e;
        cancelled := cancelled + p.size - p.taken;
    end loop;
    return cancelled;
end $$;
