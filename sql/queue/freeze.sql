-- Freezing a batch's audience in pages.

-- Freezes a draft's audience in pages, and describes exactly that set. The caller checks its
-- expectations against that, and commits or rolls back. With a canary, only that many are due; see notify._end_canaries.
create or replace function notify._queue_batch(draft bigint, first_due timestamptz, spread interval, canary integer)
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language plpgsql set work_mem = '256MB' set jit = off set enable_hashjoin = off set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_column
declare
    -- A page is read whole for any part of it, so it stays small.
    page_people constant integer := 500;
    page_bytes constant integer := 1 << 20;
    s notify.selection := notify._resolve_selection(notify._batch_spec(draft));
    slices notify.audience_slice[];
begin
    perform notify._require_no(notify._time_problem('--at', first_due));
    -- The link in mail without a kind stops all optional mail, and that would be the whole product's.
    if s.kind_id is null and notify._is_workspace(s.tenant_id) then
        perform notify._bad_input('a workspace''s batch needs a kind', 'declare one for announcements, and name it as the batch''s kind');
    end if;
    with audience as materialized (
        select ref, email, place, extra_ways, lacking, field_values, hash, shares_address, verdict from notify._audience(s, true)
    ), slices as materialized (
        select a.verdict, a.lacking, count(*) as people, sum(a.extra_ways) as overlap, sum(a.hash) as hash_sum, min(a.ref) as sample_ref,
            max(octet_length(a.field_values)) as widest
        from audience a group by a.verdict, a.lacking, a.place % 5
    ), layout as materialized (
        select spread / sum(people)::double precision as spacing, least(page_people, page_bytes / max(widest) + 1) as size
        from slices where verdict = 'deliverable'
    ), sample as materialized (
        -- Those who are awake come first, so that quiet hours seldom hold much of the canary.
        select c.ref
        from (select ref from audience where canary > 0 and verdict = 'deliverable' order by random() limit canary * 10::bigint) c,
            notify._quiet_until(s.kind_id, c.ref, s.tenant_id, false) quiet
        order by (quiet.until > first_due) is true, random() limit canary
    ), numbered as (
        -- In this order a drain walks the contacts, and the history's indexes, from end to end.
        select nextval('notify.delivery_id') as id, recipient.*
        from (
            select ref, email, field_values, shares_address, false as waits
            from audience where verdict = 'deliverable' and (canary = 0 or ref in (select ref from sample))
            union all
            select ref, email, field_values, shares_address, true
            from audience where verdict = 'deliverable' and canary > 0 and ref not in (select ref from sample)) recipient
    ), paged as (
        insert into notify.page (first_id, batch_id, due_at, spacing, tenant_id, kind_id, channel, size,
            id_span, ref_span, ids, contact_refs, addresses, field_values, sharing_refs)
        select min(id), draft,
            case when waits then 'infinity'
                else first_due + (select spacing from layout) * (sum(count(*)) over (order by min(id)) - count(*))::double precision
            end,
            (select spacing from layout), s.tenant_id, s.kind_id, (s.required || s.recommended)[1], count(*),
            int8range(min(id), max(id), '[]'), int8range(min(ref), max(ref), '[]'),
            array_agg(id), array_agg(ref), array_agg(email), array_agg(field_values),
            coalesce(array_agg(ref) filter (where shares_address), '{}')
        from numbered group by waits, id / (select size from layout)
    ), skipped as (
        insert into notify.history (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, status, reason)
        select nextval('notify.delivery_id'), draft, a.ref, s.tenant_id, s.kind_id, r.channel, r.address, 'skipped',
            coalesce(r.reason, a.verdict)
        from audience a, notify._contact(a.ref) c,
            notify._route(s.tenant_id, row(c.*), s.kind_id, s.required, s.recommended, a.shares_address) r
        where a.verdict not in ('deliverable', 'incomparable')
    )
    select array(select (verdict, lacking, people, overlap, hash_sum, sample_ref)::notify.audience_slice from slices) into slices;
    update notify.batch b set has_other_choices = true
    where b.id = draft and s.kind_id is not null and exists (
        select from notify.page p, unnest(p.contact_refs) ref,
            lateral (select * from notify._chain(ref, s.kind_id, s.recommended) offset 0) chain
        where p.batch_id = draft and not chain.channels <@ (s.required || s.recommended));
    return query select * from notify._describe_slices(s, slices);
end $$;
