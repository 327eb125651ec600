-- A bundle is the part of a page that one run has claimed, under any mailer and at any pace. A recipient whose
-- mail is accepted goes from there to the history. Whoever meets anything else first gets a row in the queue.

-- The recipients who are still in a bundle. Its column sent has all who have left it, whichever way.
create or replace function notify._bundle_entries(b notify.bundle) returns table (id bigint, contact_ref bigint, address text)
language sql stable as $$
    select * from (select unnest(b.ids) as id, unnest(b.contact_refs), unnest(b.addresses)) e where not e.id <@ b.sent
$$;

-- Claims each batch's next due recipients, up to its quota, and returns them many to a row. Those who need more than an
-- e-mail to their frozen address, or whose values pass inline_bytes, go to the queue instead, and come back as not claimed.
create or replace function notify._claim_bundles(this_run bigint, batches bigint[], quotas integer[], inline_bytes integer)
returns setof notify.page_part
language plpgsql set work_mem = '64MB' set plan_cache_mode = force_generic_plan as $$
declare
    due record;
    part notify.page_part;
    unclaimed bigint[];
begin
    if not notify._begin_claim(this_run) then
        return;
    end if;
    due := notify._lock_due_pages(array(
        select case when given in (select b.id from notify._running_batches b where b.is_email_only) then given end
        from unnest(batches) given), quotas);

    for part in
        with parts as materialized (
            select p.batch_id, p.tenant_id, p.kind_id, p.created_at, p.due_at, kind.name as kind, kind.optional, alike.*
            from unnest(due.pages, due.shares) given (id, share)
            join notify.page p on p.first_id between given.id and given.id,
            lateral (
                select coalesce(min(name), '') as name, bool_or(required <> '{}') is not true as optional
                from notify._kind(p.kind_id)) kind,
            lateral (
                select c.obstacle is null and chain.channels = notify._default_channels()
                        and p.channel = q.channel and e.contact_ref <> all (p.sharing_refs)
                        and coalesce(octet_length(e.field_values), 0) <= inline_bytes as is_claimed,
                    array_agg(e.id) as ids, array_agg(e.contact_ref) as contact_refs, array_agg(e.address) as addresses,
                    array_agg(e.field_values) as field_values, array_agg(coalesce(c.locale, '')) as locales,
                    int8range(min(e.id), max(e.id), '[]') as id_span, int8range(min(e.contact_ref), max(e.contact_ref), '[]') as ref_span,
                    coalesce(sum(octet_length(e.field_values)) / count(*), 0) as bytes_each
                from notify._page_entries(p, given.share) e,
                    notify._as_queued(e.id, p.batch_id, p.tenant_id, p.kind_id, kind.optional, e.contact_ref, e.address) q,
                    notify._obstacle(q) c, notify._chain(e.contact_ref, p.kind_id, notify._default_channels()) chain
                group by 1) alike
        ), bundled as (
            insert into notify.bundle (first_id, run_id, batch_id, created_at, due_at, tenant_id, kind_id, optional, unsent,
                id_span, ref_span, ids, contact_refs, addresses, field_values)
            select lower(id_span), this_run, batch_id, created_at, due_at, tenant_id, kind_id, optional, cardinality(ids),
                id_span, ref_span, ids, contact_refs, addresses, field_values
            from parts where is_claimed
        )
        select tenant_id, batch_id, due_at, created_at, kind, is_claimed, optional, ids,
            case when is_claimed then addresses end, locales, bytes_each,
            case when is_claimed and bytes_each > 0 then array(select unnest(field_values)::text[]) end,
            case when is_claimed then contact_refs end
        from parts
    loop
        if not part.is_claimed then
            unclaimed := unclaimed || part.ids;
        end if;
        return next part;
    end loop;

    if unclaimed is not null then
        perform notify._queue_recipients(due.pages, due.shares, notify._as_spans(unclaimed));
    end if;
    perform notify._advance_pages(due.pages, due.shares);
end $$;

-- Locks a run's bundles that may hold some of these ids, and returns them.
create or replace function notify._lock_bundles(this_run bigint, id_set int8multirange) returns bigint[]
language plpgsql as $$
begin
    return array(select first_id from notify.bundle where run_id = this_run and id_span && id_set for update);
end $$;

-- Takes these ids out of locked bundles, and deletes a bundle that has nobody left.
create or replace function notify._remove_from_bundles(bundles bigint[], id_set int8multirange) returns void
language plpgsql as $$
begin
    with counted as materialized (
        select first_id as id, gone, (select count(*) from unnest(ids) id where not id <@ gone) as remaining
        from (select first_id, ids, sent + id_set * multirange(id_span) as gone from notify.bundle where first_id = any (bundles) offset 0) b
    ), emptied as (
        delete from notify.bundle where first_id = any (array(select id from counted where remaining = 0))
    )
    update notify.bundle b set sent = c.gone, unsent = c.remaining
    from counted c where b.first_id between c.id and c.id and c.remaining > 0;
end $$;

-- Gives those of these bundles' recipients who are in the set a row in the queue. The same run holds it, in the same attempt.
create or replace function notify._unbundle(bundles bigint[], id_set int8multirange) returns void
language plpgsql as $$
begin
    if bundles = '{}' then
        return;
    end if;
    perform from notify.bundle where first_id = any (bundles) order by first_id for update;
    with attempts as materialized (
        select key, notify._as_spans(delivery_ids) as members from notify.attempt where run_id <> 0
    )
    insert into notify.queue (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, field_values, created_at, due_at,
        step, optional, deferred, ready, run_id, attempt_key)
    select e.id, b.batch_id, e.contact_ref, b.tenant_id, b.kind_id, 'email', e.address, e.field_values::text[], b.created_at, b.due_at,
        0, b.optional, false, true, b.run_id, (select a.key from attempts a where e.id <@ a.members limit 1)
    from notify.bundle b, unnest(b.ids, b.contact_refs, b.addresses, b.field_values) e (id, contact_ref, address, field_values)
    where b.first_id = any (bundles) and e.id <@ id_set and not e.id <@ b.sent;
    perform notify._remove_from_bundles(bundles, id_set);
end $$;

-- Moves the accepted recipients of these locked bundles to the history, and returns how many that were.
create or replace function notify._finish_bundled(
    bundles bigint[], sent_set int8multirange, sent_ids bigint[], provider_ids text[], attempt_keys uuid[])
returns integer language plpgsql set enable_nestloop = off as $$
declare
    finished integer;
begin
    insert into notify.history (id, batch_id, contact_ref, created_at, tenant_id, kind_id, channel, status, attempts, optional,
        address, provider_id, attempt_key)
    select id, e.batch_id, e.contact_ref, e.created_at, e.tenant_id, e.kind_id, 'email', 'sent', 1, e.optional,
        e.address, nullif(given.provider_id, ''), given.attempt_key
    from (
        select b.batch_id, b.created_at, b.tenant_id, b.kind_id, b.optional, b.sent,
            unnest(b.ids) as id, unnest(b.contact_refs) as contact_ref, unnest(b.addresses) as address
        from notify.bundle b where b.first_id = any (bundles)) e
    join unnest(sent_ids, provider_ids, attempt_keys) given (id, provider_id, attempt_key) using (id)
    where not id <@ e.sent;
    get diagnostics finished = row_count;
    perform notify._remove_from_bundles(bundles, sent_set);
    return finished;
end $$;
