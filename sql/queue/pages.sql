-- How a batch's recipients leave their pages. Each leaves once, under the page's lock.

-- Those of a page who are still in it, among the next ones.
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

-- Takes the next due recipients of each batch out of its pages, up to its quota, and returns them many to a row.
-- A null quota is what the batch before it left of its own.
-- If a run is named, the plain ones arrive claimed by it: those who need no more than an e-mail to
-- their frozen address. The rest await routing. Values past inline_bytes are neither returned nor bundled.
create or replace function notify._unpack_pages(this_run bigint, batches bigint[], quotas integer[], inline_bytes integer, bundles boolean)
returns setof notify.page_part
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
#variable_conflict use_column
declare
    -- Fewer are cheaper as rows.
    smallest_bundle constant integer := 16;
    page record;
    wanted integer;
    pages bigint[] := '{}';
    shares integer[] := '{}';
begin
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

    return query
    with part as materialized (
        select p.batch_id, p.tenant_id, p.kind_id, p.channel, p.created_at, p.sharing_refs, given.optional, taken.*,
            taken.is_plain and taken.is_inline and given.may_bundle as is_bundled
        from unnest(pages, shares) picked (first_id, share)
        join notify.page p using (first_id)
        cross join lateral (
            select not exists (select from notify.kind k where k.id = p.kind_id and k.required <> '{}') as optional,
                exists (select from notify._quiet_kinds k where k.id = p.kind_id) as has_quiet_hours,
                -- A daily limit counts rows of the queue.
                bundles and picked.share >= smallest_bundle and p.spacing = '0'
                    and not exists (select from notify.tenant t where t.id = p.tenant_id and t.daily_limit is not null) as may_bundle
            offset 0) given
        cross join lateral (
            select
                (c.email = e.address and e.contact_ref <> all (p.sharing_refs)
                    and (select reason is null from notify._consent_block(p.tenant_id, e.address, p.kind_id, given.optional))
                    and (c.tenant_id = p.tenant_id
                        or (select reason is null from notify._consent_block(c.tenant_id, e.address, p.kind_id, given.optional)))
                    and (p.kind_id is null or not exists (
                        select from notify.preference f
                        where f.contact_ref = e.contact_ref and f.kind_id = p.kind_id and f.channels <> notify._default_channels() offset 0))
                    and (not given.has_quiet_hours or notify._quiet_until(p.kind_id, e.contact_ref, p.tenant_id) is null)
                ) is true as is_plain,
                coalesce(octet_length(e.field_values), 0) <= inline_bytes as is_inline,
                array_agg(e.id) as ids, array_agg(e.contact_ref) as contact_refs, array_agg(e.address) as addresses,
                array_agg(e.field_values) as field_values, array_agg(e.due_at) as due_ats, array_agg(coalesce(c.locale, '')) as locales,
                int8range(min(e.id), max(e.id), '[]') as id_span, int8range(min(e.contact_ref), max(e.contact_ref), '[]') as ref_span,
                coalesce(sum(octet_length(e.field_values)) / count(*), 0) as bytes_each
            from notify._page_entries(p, picked.share) e
            left join lateral (
                select c.email, c.tenant_id, left(c.attributes ->> 'locale', 40) as locale from notify.contact c
                where this_run is not null and p.channel = 'email' and c.ref = e.contact_ref offset 0) c on true
            group by 1, 2) taken
    ), queued as (
        insert into notify.queue (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, field_values, created_at, due_at,
            step, optional, deferred, ready, run_id, awaits, reason)
        select e.id, batch_id, e.contact_ref, tenant_id, kind_id, channel, e.address, e.field_values::text[], created_at, e.due_at,
            0, optional, false, is_plain, case when is_plain then this_run else 0 end,
            case when not is_plain then 'route'::notify.open_question end,
            case when e.contact_ref = any (sharing_refs) then 'duplicate_address' end
        from part, unnest(ids, contact_refs, addresses, field_values, due_ats) e (id, contact_ref, address, field_values, due_at)
        where not is_bundled
    ), bundled as (
        insert into notify.bundle (first_id, run_id, batch_id, created_at, due_at, tenant_id, kind_id, optional, unsent,
            id_span, ref_span, ids, contact_refs, addresses, field_values)
        select lower(id_span), this_run, batch_id, created_at, due_ats[1], tenant_id, kind_id, optional, cardinality(ids),
            id_span, ref_span, ids, contact_refs, addresses, field_values
        from part where is_bundled
    )
    select tenant_id, batch_id, due_ats[1], created_at, coalesce((select k.name collate "default" from notify.kind k where k.id = kind_id), ''),
        is_plain, optional, ids, case when is_plain then addresses collate "default" end, locales, bytes_each::integer,
        case when is_plain and is_inline and bytes_each > 0 then array(select unnest(field_values)::text[]) end
    from part;

    delete from notify.page p using unnest(pages, shares) picked (first_id, share)
    where p.first_id = picked.first_id and p.taken + picked.share = p.size;
    update notify.page p set taken = p.taken + picked.share, due_at = p.due_at + p.spacing * picked.share
    from unnest(pages, shares) picked (first_id, share) where p.first_id = picked.first_id;
end $$;

-- Moves these deliveries and these contacts to the queue out of turn, where they can be cancelled or
-- erased, and leaves nothing of them in any page.
create or replace function notify._take_out_of_pages(deliveries bigint[], contacts bigint[]) returns void
language plpgsql set jit = off as $$
declare
    id_set int8multirange := notify._as_spans(deliveries);
    ref_set int8multirange := notify._as_spans(contacts);
    p notify.page;
begin
    for p in
        select * from notify.page where id_span && id_set or ref_span && ref_set and contact_refs && contacts order by first_id for update
    loop
        insert into notify.queue (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, field_values, created_at, due_at,
            step, optional, deferred, ready, awaits)
        select e.id, p.batch_id, e.contact_ref, p.tenant_id, p.kind_id, p.channel, e.address, e.field_values::text[], p.created_at, e.due_at,
            0, true, false, false, 'route'
        from notify._page_entries(p, p.size - p.taken) e
        where e.id <@ id_set or e.contact_ref <@ ref_set;

        update notify.page set (contact_refs, addresses, field_values) = (
            select array_agg(case when stays then ref end order by place), array_agg(case when stays then address end order by place),
                array_agg(case when stays then field_values end order by place)
            from unnest(p.ids, p.contact_refs, p.addresses, p.field_values) with ordinality e (id, ref, address, field_values, place),
                lateral (select (id <@ id_set or ref <@ ref_set) is not true as stays) s)
        where first_id = p.first_id;
        delete from notify.page emptied where first_id = p.first_id and not exists (select from notify._page_entries(emptied, p.size - p.taken));
    end loop;
    -- After the pages: a claim that held one of them has made its bundle by now.
    perform notify._untie_bundles(array(select first_id from notify.bundle where id_span && id_set or ref_span && ref_set));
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
            select page.first_id from notify.batch b join notify.page on page.batch_id = b.id
            where b.finished_at is null and b.state = 'cancelled' limit 1 for update of page skip locked)
        returning * into p;
        exit when not found;
        insert into notify.history (id, batch_id, contact_ref, created_at, tenant_id, kind_id, channel, address, status, reason)
        select e.id, p.batch_id, e.contact_ref, p.created_at, p.tenant_id, p.kind_id, p.channel,
            notify._listed_address(p.channel, e.address), 'cancelled', 'batch_cancelled'
        from notify._page_entries(p, p.size - p.taken) e;
        cancelled := cancelled + p.size - p.taken;
    end loop;
    return cancelled;
end $$;
