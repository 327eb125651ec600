-- A batch's audience. Preview and finalize both read notify._audience, so they cannot disagree.

-- Every selected contact once, oldest first, with the one heading under which preview counts
-- them. Of contacts who share an address, the oldest gets the e-mail, preferring one for whom it is
-- more than a fallback. E-mail has columns of its own here because it alone is shared in this way.
-- Those whom a condition could not judge come as 'incomparable', which is no part of the target.
create or replace function notify._audience(s notify.selection, with_values boolean)
returns table (
    ref bigint, id text, email text, place bigint, extra_ways bigint, lacking text[], field_values text, hash bigint,
    shares_address boolean, verdict text)
language sql stable as $$
    with person as materialized (
        select c.ref, c.id, c.email, c.ways - 1 as extra_ways, c.matches = 1 as incomparable,
            notify._rank('email', s.required, chain.channels) as email_rank,
            mail.reason as email_block,
            s.required || chain.channels <> '{}' as wants_any,
            -- The ranks of the other channels that reach the person.
            case when not s.required || chain.channels <@ '{email}' then (
                select array_agg(r.rank)
                from notify._reach(s.tenant_id, contact.person, s.kind_id, s.required, chain.channels, false) r
                where r.channel <> 'email' and r.block is null)
            end as other_ranks,
            case when not (c.attributes ?& s.attribute_fields and (c.name <> '' or 'name' <> all (s.fields))) then
                array(select f from unnest(s.fields) f
                    where case f when 'name' then c.name = '' else f = any (s.attribute_fields) and not c.attributes ? f end)
            end as lacking,
            case
                when not with_values or s.fields = '{}' then null
                -- Written out like the conditions below, and for the same reason.
                when cardinality(s.fields) <= 3 then (array[
                    notify._field_value(s.fields[1], c.id, c.email, c.name, c.attributes),
                    notify._field_value(s.fields[2], c.id, c.email, c.name, c.attributes),
                    notify._field_value(s.fields[3], c.id, c.email, c.name, c.attributes)])[:cardinality(s.fields)]::text
                else array(select notify._field_value(f, c.id, c.email, c.name, c.attributes) from unnest(s.fields) f)::text
            end as field_values
        from (
            select c.*, count(*) as ways, least(2,
                -- Written out, the first few become constants of the plan, and cost a third of what the loop does.
                notify._meets(s.conditions[1], c.id, c.email, c.name, c.attributes),
                notify._meets(s.conditions[2], c.id, c.email, c.name, c.attributes),
                notify._meets(s.conditions[3], c.id, c.email, c.name, c.attributes),
                notify._meets(s.conditions[4], c.id, c.email, c.name, c.attributes),
                case when cardinality(s.conditions) > 4 then
                    (select min(notify._meets(k, c.id, c.email, c.name, c.attributes)) from unnest(s.conditions[5:]) k)
                end) as matches
            from (
                select contact_ref from notify.membership where s.group_ids <> '{}' and group_id = any (s.group_ids)
                union all
                select unnest(s.contact_refs)
                union all
                select ref from notify.contact where s.everyone and (s.all_tenants or tenant_id = s.tenant_id)
                union all
                -- Someone skipped as a duplicate was, or will be, reached as their twin.
                select contact_ref from notify.history where batch_id = s.rest_of group by contact_ref
                having bool_and(status <> 'sent' and not maybe_duplicate)
                    and not (bool_and(status = 'skipped') and bool_or(reason = 'duplicate_address'))
                    and (not (select notify._is_workspace(s.tenant_id)) or contact_ref in (select ref from notify._members(s.tenant_id)))
                order by 1
            ) way
            -- Sorting first walks the contacts once, from end to end, and hashes none of them.
            -- Grouping last lets the planner see how many people there are.
            join notify.contact c on c.ref = way.contact_ref
            group by c.ref
            offset 0
        ) c,
        notify._chain(c.ref, s.kind_id, s.recommended) chain,
        lateral (select (c.ref, c.tenant_id, c.id, c.email, c.name, c.attributes)::notify.contact as person) contact,
        notify._email_block(s.tenant_id, contact.person, c.email, s.kind_id, 'email' <> all (s.required)) mail
        where c.matches > 0 and (s.excluded_group_ids = '{}' or not exists (
            select from notify.membership x where x.group_id = any (s.excluded_group_ids) and x.contact_ref = c.ref))
    ), shared_address as (
        -- Hashes sort several times faster than people do, and leave only a few of those to be sorted.
        select hash from (select hashtextextended(email, 0) as hash from person where email is not null order by 1) sorted
        group by hash having count(*) > 1
    ), contender as (
        -- A block that one contact has and another at the same address has not is about the person, and the other gets the mail.
        -- Only where the contacts may be of several tenants is an opt-out about the address, whichever tenant it was given to.
        select p.ref, row_number() over (
            partition by p.email
            order by p.incomparable, p.email_rank is null,
                ((s.all_tenants or s.rest_of is not null) and p.email_block = 'unsubscribed') is not true, p.email_block is not null,
                (p.email_rank > any (array_remove(p.other_ranks, 0))) is true, p.ref) as turn
        from person p, notify._kept_opt_out(s.tenant_id, p.ref, s.kind_id) kept
        -- An opt-out from an earlier address is that contact's alone, who is counted as unsubscribed and not as a duplicate.
        where case when hashtextextended(p.email, 0) in (select hash from shared_address)
            then p.email_block is distinct from 'unsubscribed' or not kept.is_stopped end
    )
    select a.ref, a.id, a.email, row_number() over (rows current row), a.extra_ways, a.lacking, a.field_values,
        hashtextextended(coalesce(a.email, ''), hashtextextended(a.id, 0)), a.shares_address,
        case
            when a.incomparable then 'incomparable'
            when a.other_ranks is not null then 'deliverable'
            when a.email_rank is not null then
                case when a.shares_address then 'duplicate_address' else coalesce(a.email_block, 'deliverable') end
            when a.wants_any then 'no_address'
            else 'unsubscribed'
        end
    from (select p.*, p.ref in (select ref from contender where turn > 1) as shares_address from person p offset 0) a
$$;

-- Those whom a correction leaves out although its cancelled batch may not have reached them.
create or replace function notify._uncertain_recipients(cancelled bigint) returns bigint
language sql stable security definer set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off as $$
    select count(*) from (
        select from notify.history where batch_id = cancelled group by contact_ref
        having bool_and(status <> 'sent') and bool_or(maybe_duplicate)) people
$$;

-- Each verdict is cut into five slices, which yields a sample in the same pass as the counts.
create or replace function notify._preview(spec jsonb)
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off set enable_hashjoin = off
set plan_cache_mode = force_custom_plan as $$
declare
    s notify.selection := notify._resolve_selection(spec);
begin
    return query
    select * from notify._describe_slices(s, array(
        select (a.verdict, a.lacking, count(*), sum(a.extra_ways), sum(a.hash), min(a.ref))::notify.audience_slice
        from notify._audience(s, false) a group by a.verdict, a.lacking, a.place % 5));
end $$;

-- Always returns a row, so that an empty audience still says whether its mail is optional.
create or replace function notify._describe_slices(s notify.selection, slices notify.audience_slice[])
returns table (verdict text, lacking text[], people bigint, overlap bigint, hash_sum text, id text, email text, name text, optional boolean)
language sql stable strict as $$
    select a.verdict, a.lacking, a.people, a.overlap, a.hash_sum::text,
        coalesce(c.id, ''), coalesce(c.email, ''), coalesce(c.name, ''), 'email' <> all (s.required)
    from unnest(slices) a left join notify.contact c on c.ref = a.sample_ref
    union all
    select 'deliverable', null, 0, 0, '0', '', '', '', 'email' <> all (s.required) where slices = '{}'
    order by 7, 6
$$;

create or replace function notify._preview_list(spec jsonb) returns table (id text, email text, verdict text)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off set enable_hashjoin = off
set plan_cache_mode = force_custom_plan as $$
declare
    s notify.selection := notify._resolve_selection(spec);
begin
    return query
    select a.id, a.email, a.verdict from notify._audience(s, false) a
    order by a.email collate "C", a.verdict = 'duplicate_address', a.ref;
end $$;

-- The deliverable contacts' values, for trying their mail. Only those with more than safe_bytes in one value
-- are wanted, and a contact that large is compressed or stored apart, which is quick to see.
create or replace function notify._preview_values(spec jsonb, safe_bytes integer) returns table (id text, locale text, field_values text[])
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set work_mem = '256MB' set jit = off set enable_hashjoin = off
set plan_cache_mode = force_custom_plan as $$
declare
    s notify.selection := notify._resolve_selection(spec);
begin
    if safe_bytes > 1000 and not exists (
        select from (
            select attributes from notify.contact where s.all_tenants or s.rest_of is not null
            union all
            select attributes from notify._people(s.tenant_id)) c
        where (pg_column_size(c.attributes) > 500 or pg_column_compression(c.attributes) is not null)
            and octet_length(c.attributes::text) > safe_bytes)
    then
        return;
    end if;
    s.fields := s.fields || 'locale'::text;
    return query
    select a.id, v[cardinality(v)], trim_array(v, 1)
    from notify._audience(s, true) a, lateral (select a.field_values::text[] offset 0) given (v)
    where a.verdict = 'deliverable';
end $$;
