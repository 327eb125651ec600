-- A batch's audience. Preview and finalize both read notify.audience, so they cannot disagree.

create or replace function notify.resolve_selection(spec jsonb) returns notify.selection
language plpgsql stable as $$
declare
    given record;
    declared notify.kind;
    earlier record;
    result notify.selection;
begin
    select * into given from jsonb_to_record(spec) s (
        tenant text, kind text, groups text[], exclude_groups text[], contacts text[], "all" boolean, rest_of bigint,
        fields text[], url text, push_body text);
    perform notify.require_no(coalesce(notify.link_problem(given.url), notify.size_problem('push_body', given.push_body, 16384)));

    result.group_ids := notify.with_subgroups(array(select notify.find_group(given.tenant, g) from unnest(given.groups) g));
    result.excluded_group_ids := notify.with_subgroups(array(select notify.find_group(given.tenant, g) from unnest(given.exclude_groups) g));
    result.contact_refs := array(select (notify.find_contact(given.tenant, c)).ref from unnest(given.contacts) c);
    result.tenant_id := notify.find_tenant(given.tenant);
    result.everyone := coalesce(given."all", false);
    result.rest_of := given.rest_of;
    result.fields := coalesce(given.fields, '{}');
    result.attribute_fields := array(select f from unnest(result.fields) f where f not in ('id', 'email', 'name'));

    declared := case when given.kind is not null then notify.find_kind(given.kind) end;
    result.kind_id := declared.id;
    result.required := coalesce(declared.required, '{}');
    result.recommended := coalesce(declared.recommended, '{email}');

    if given.rest_of is not null then
        select b.state, notify.batch_has_work(b.id) as has_work into earlier
        from notify.batch b where b.id = given.rest_of and b.tenant_id = result.tenant_id and b.spec is not null;
        if not found then
            perform notify.bad_input('unknown batch ' || given.rest_of || ' in tenant ' || notify.shown(given.tenant),
                '`notifyctl batch list` shows the batches');
        elsif earlier.state <> 'cancelled' then
            perform notify.refuse('batch ' || given.rest_of || ' is not cancelled, so it has no rest',
                'stop it with `notifyctl batch cancel ' || given.rest_of || '`');
        elsif earlier.has_work then
            perform notify.refuse('batch ' || given.rest_of || ' still has deliveries in flight, so its rest is not known yet',
                'try again after the next drain');
        end if;
    end if;
    return result;
end $$;

-- A template field's value as text. JSON's false is empty, so that {{if .flag}} works.
create or replace function notify.field_value(field text, id text, email text, name text, attributes jsonb) returns text
language sql immutable as $$
    select case field
        when 'id' then id collate "default"
        when 'email' then coalesce(email, '')
        when 'name' then name
        else coalesce(nullif(attributes -> field, 'false') #>> '{}', '')
    end
$$;

-- Every selected contact once, in address order. Of contacts who share an address, the oldest gets
-- the e-mail, preferring one for whom it is more than a fallback.
create or replace function notify.audience(s notify.selection, with_values boolean)
returns table (
    ref bigint, id text, email text, place bigint, extra_ways bigint, lacking text[], field_values text[], hash bigint,
    email_rank integer, push_rank integer, email_block text, push_block text, verdict text)
language sql stable as $$
    select a.*, notify.verdict(a.email_rank, a.push_rank, a.email_block, a.push_block)
    from (
        select p.ref, p.id, p.email, row_number() over by_address, p.extra_ways, p.lacking, p.field_values,
            hashtextextended(coalesce(p.email, ''), hashtextextended(p.id, 0)),
            p.email_rank, p.push_rank,
            case when p.email = lag(p.email) over by_address then 'duplicate_address' else p.email_block end as email_block,
            p.push_block
        from (
            select c.ref, c.id, c.email, c.ways - 1 as extra_ways, r.*,
                case when not (c.attributes ?& s.attribute_fields and (c.name <> '' or 'name' <> all (s.fields))) then
                    array(select f from unnest(s.fields) f
                        where case f when 'name' then c.name = '' else f = any (s.attribute_fields) and not c.attributes ? f end)
                end as lacking,
                case when with_values and s.fields <> '{}' then
                    array(select notify.field_value(f, c.id, c.email, c.name, c.attributes) from unnest(s.fields) f)
                end as field_values
            from (
                select c.*, count(*) as ways
                from (
                    select contact_ref from notify.membership where s.group_ids <> '{}' and group_id = any (s.group_ids)
                    union all
                    select unnest(s.contact_refs)
                    union all
                    select ref from notify.contact where s.everyone and tenant_id = s.tenant_id
                    union all
                    -- Someone skipped as a duplicate was, or will be, reached as their twin.
                    select contact_ref from notify.history where batch_id = s.rest_of group by contact_ref
                    having bool_and(status <> 'sent' and not maybe_duplicate)
                        and not (bool_and(status = 'skipped') and bool_or(reason = 'duplicate_address'))
                    order by 1
                ) way
                -- Sorting first walks the contacts once, from end to end, and hashes none of them.
                -- Grouping last lets the planner see how many people there are.
                join notify.contact c on c.ref = way.contact_ref
                group by c.ref
            ) c,
            notify.reach(s.tenant_id, c.ref, c.email, s.kind_id, s.required, s.recommended) r
            where s.excluded_group_ids = '{}' or not exists (
                select from notify.membership x where x.group_id = any (s.excluded_group_ids) and x.contact_ref = c.ref)
            offset 0
        ) p
        window by_address as (order by p.email, p.email_rank is null, (p.email_rank > p.push_rank and p.push_rank > 0 and p.push_block is null) is true, p.ref
            rows unbounded preceding)
    ) a
$$;

-- Each verdict is cut into five slices, which yields a sample in the same pass as the counts.
create or replace function notify.preview(spec jsonb)
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off set enable_hashjoin = off set plan_cache_mode = force_custom_plan as $$
declare
    s notify.selection := notify.resolve_selection(spec);
begin
    return query
    select * from notify.describe_slices(s, array(
        select (a.verdict, a.lacking, count(*), sum(a.extra_ways), sum(a.hash), min(a.ref))::notify.audience_slice
        from notify.audience(s, false) a group by a.verdict, a.lacking, a.place % 5));
end $$;

-- Always returns a row, so that an empty audience still says whether its mail is optional.
create or replace function notify.describe_slices(s notify.selection, slices notify.audience_slice[])
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language sql stable strict as $$
    select a.verdict, a.lacking, a.people, a.overlap, a.hash_sum::text,
        coalesce(c.id, ''), coalesce(c.email, ''), coalesce(c.name, ''), 'email' <> all (s.required)
    from unnest(slices) a left join notify.contact c on c.ref = a.sample_ref
    union all
    select 'deliverable', null, 0, 0, '0', '', '', '', 'email' <> all (s.required) where slices = '{}'
    order by 7, 6
$$;

create or replace function notify.preview_list(spec jsonb) returns table (id text, email text, verdict text)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off set enable_hashjoin = off set plan_cache_mode = force_custom_plan as $$
declare
    s notify.selection := notify.resolve_selection(spec);
begin
    return query select a.id, a.email, a.verdict from notify.audience(s, false) a;
end $$;

-- Queues a draft's audience and describes exactly the set that it queued. The caller checks its
-- expectations against that, and commits or rolls back.
create or replace function notify.queue_batch(draft bigint, first_due timestamptz, spread interval)
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language plpgsql set work_mem = '256MB' set jit = off set enable_hashjoin = off set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_column
declare
    s notify.selection := notify.resolve_selection(notify.batch_spec(draft));
    slices notify.audience_slice[];
begin
    with audience as materialized (
        select ref, email, place, extra_ways, lacking, field_values, hash, email_rank, push_rank, email_block, push_block, verdict
        from notify.audience(s, true)
    ), deliverable as (
        -- In this order, each of the queue's indexes grows at its end.
        select ref, email, field_values, email_rank, email_block, push_block, push_rank,
            case when spread = '0' then first_due else first_due + spread * ((row_number() over (order by ref) - 1)::double precision
                / (select count(*) from audience where verdict = 'deliverable')) end as due_at
        from audience where verdict = 'deliverable' order by ref
    ), queued as (
        insert into notify.queue (batch_id, contact_ref, subscription_id, tenant_id, kind_id, channel,
            step, optional, address, field_values, deferred, due_at, ready)
        select draft, a.ref, r.subscription_id, s.tenant_id, s.kind_id, r.channel,
            r.step, r.optional, r.address, a.field_values, r.step = 2,
            case when r.step = 2 then 'infinity' else a.due_at end, r.step <> 2
        -- Without a kind the push rank is a constant null, and the planner drops routing's push branches.
        from deliverable a, notify.route(a.ref, a.email, s.recommended[1],
            a.email_rank, case when s.kind_id is not null then a.push_rank end, a.email_block, a.push_block) r
        where r.reason is null
    ), skipped as (
        insert into notify.history (id, batch_id, contact_ref, tenant_id, kind_id, channel, address, status, reason)
        select nextval('notify.delivery_id'), draft, a.ref, s.tenant_id, s.kind_id, r.channel, r.address, 'skipped', r.reason
        from audience a,
            notify.route(a.ref, a.email, s.recommended[1], a.email_rank, a.push_rank, a.email_block, a.push_block) r
        where r.reason is not null and (a.verdict <> 'deliverable' or s.required <> '{}')
    )
    select array(
        select (a.verdict, a.lacking, count(*), sum(a.extra_ways), sum(a.hash), min(a.ref))::notify.audience_slice
        from audience a group by a.verdict, a.lacking, a.place % 5)
    into slices;
    return query select * from notify.describe_slices(s, slices);
end $$;
