-- An import is copied into a temporary table, checked, and merged, in one transaction.

create or replace function notify._import_begin() returns void
language plpgsql as $$
begin
    create temporary table import_row (
        -- Used if the contact turns out to be new.
        ref        bigint not null default nextval('notify.contact_ref_seq'),
        line       integer not null,
        opted_out  boolean not null,
        bounced    boolean not null default false,
        id         text collate "C" not null,
        email      text collate "C",
        name       text not null,
        attributes jsonb not null,
        groups     text[] collate "C"
    ) on commit drop;
end $$;

-- Takes the bad rows out of the import and returns them. Their opt-outs and bounces still count.
-- With a kind, the opt-outs are from that kind alone.
create or replace function notify._import_check(tenant text, kind text) returns table (line integer, problem text)
language plpgsql set work_mem = '256MB' set jit = off as $$
#variable_conflict use_column
declare
    owner integer := notify._ensure_tenant(tenant);
    only_kind integer := case when kind is not null then (notify._find_kind(kind)).id end;
    left_addresses text[];
    dead_addresses text[];
begin
    perform pg_advisory_xact_lock(hashtext('notify import'), owner);
    analyze pg_temp.import_row (ref, opted_out, bounced);

    -- One pass finds the few rows that need more than a check. The reader has left only addresses
    -- outside ASCII as they were written, and such an address may be the id too.
    with marked as (
        update pg_temp.import_row
        set email = notify._normal_address(email), id = case when id = email then coalesce(notify._normal_address(email), id) else id end
        where opted_out or bounced or octet_length(email) <> length(email)
        returning id, email, opted_out, bounced
    ), people as (
        select m.*, c.email as stored_email from marked m left join notify.contact c on c.tenant_id = owner and c.id = m.id
    )
    select array(select distinct a from people, unnest(array[email, stored_email]) a
        where opted_out and notify._address_problem(a) is null order by 1),
        array(select a from people, coalesce(email, stored_email) a where bounced and notify._address_problem(a) is null)
    into left_addresses, dead_addresses;
    -- The file may be a customer's, so it binds no other tenant.
    perform notify._stop_bouncing_mail(owner, dead_addresses);
    perform notify._stop_mail(owner, left_addresses, only_kind);

    -- The attributes need no check: the reader's limit on a row is below the one on them.
    return query
    delete from pg_temp.import_row r where notify._contact_problem(r.id, r.email, r.name, null) is not null
    returning r.line, notify._contact_problem(r.id, r.email, r.name, null);

    -- One answer for both, so that a customer's file cannot find out who else uses the product.
    if notify._is_workspace(owner) then
        return query
        delete from pg_temp.import_row r
        where not exists (select from notify.contact c where c.tenant_id = notify._shared_tenant() and c.id = r.id and c.email = r.email)
        returning r.line, 'nobody has both the id ' || notify._shown(r.id) || ' and this row''s address, and a workspace adds no contacts';
    end if;

    create temporary table import_group on commit drop as
    select name, notify._name_problem('group', name) as problem
    from (select distinct unnest(groups) as name from pg_temp.import_row) named;

    if exists (select from pg_temp.import_group g where g.problem is not null) then
        return query
        delete from pg_temp.import_row r
        using (select ctid as place, unnest(groups) as name from pg_temp.import_row) named join pg_temp.import_group g using (name)
        where r.ctid = named.place and g.problem is not null
        returning r.line, g.problem;
    end if;

    create temporary table import_repeat on commit drop as
    select id, min(line) as first_line from pg_temp.import_row group by id having count(*) > 1;

    return query
    delete from pg_temp.import_row r
    using pg_temp.import_repeat p join pg_temp.import_row f on f.id = p.id and f.line = p.first_line
    where r.id = p.id and r.email is distinct from f.email
    returning r.line, 'id ' || notify._shown(r.id) || ' has another address on line ' || f.line;
end $$;

-- The same for a list of which only the addresses count.
create or replace function notify._import_check_addresses() returns table (line integer, problem text)
language plpgsql as $$
begin
    update pg_temp.import_row set email = notify._normal_address(email) where octet_length(email) <> length(email);
    return query
    delete from pg_temp.import_row r where notify._address_problem(r.email) is not null returning r.line, notify._address_problem(r.email);
end $$;

-- Rows for the same person become one; of two values the later wins. Returns how many rows went.
create or replace function notify._import_fold_repeats() returns bigint
language plpgsql as $$
declare
    folded bigint;
begin
    with repeats as (
        delete from pg_temp.import_row r using pg_temp.import_repeat p where r.id = p.id returning r.*
    ), merged as (
        insert into pg_temp.import_row (ref, line, opted_out, id, email, name, attributes, groups)
        select p.ref, p.line, p.opted_out, id, p.email, coalesce(p.name, ''), coalesce(a.attributes, '{}'), g.groups
        from (
            select id, min(ref) as ref, min(line) as line, bool_or(opted_out) as opted_out, min(email) as email,
                (array_agg(name order by line desc) filter (where name <> ''))[1] as name
            from repeats group by id) p
        left join (
            select id, jsonb_object_agg(a.key, a.value order by line) as attributes
            from repeats, jsonb_each(attributes) a group by id) a using (id)
        left join (select id, array_agg(distinct g) as groups from repeats, unnest(groups) g group by id) g using (id)
        returning id
    )
    select (select count(*) from repeats) - (select count(*) from merged) into folded;
    return folded;
end $$;

-- Columns that the file lacks leave the stored values alone; an empty cell clears one. A workspace's file only fills its groups.
create or replace function notify._import_merge(
    tenant text, has_email boolean, has_name boolean, attribute_names text[], into_group text, sync boolean, kind text,
    out added bigint, out existing bigint, out changed bigint, out addresses_changed bigint, out repeated bigint,
    out unsubscribed bigint, out suppressed bigint, out joined bigint, out members_before bigint, out removed bigint,
    out addresses_taken bigint)
language plpgsql set work_mem = '256MB' set jit = off set plan_cache_mode = force_custom_plan as $$
declare
    owner integer := notify._find_tenant(tenant);
    home integer := notify._home(owner);
    target integer := case when into_group is not null then notify._ensure_group(tenant, into_group) end;
    only_kind integer := (select k.id from notify.kind k where k.name = kind);
begin
    repeated := notify._import_fold_repeats();
    insert into notify.contact_group (tenant_id, name)
    select owner, i.name from pg_temp.import_group i
    where i.problem is null and not exists (select from notify.contact_group g where g.tenant_id = owner and g.name = i.name)
    order by 2 on conflict do nothing;

    create temporary table import_match on commit drop as
    select c.ref, r.ref as unused_ref, r.groups, c.email as old_email, new.*,
        home = owner and (c.email, c.name, c.attributes) is distinct from (new.email, new.name, new.attributes) as differs
    from pg_temp.import_row r
    join notify.contact c on c.tenant_id = home and c.id = r.id,
    lateral (select
        case when has_email then r.email else c.email end as email,
        case when has_name or r.name <> '' then r.name else c.name end as name,
        (c.attributes - attribute_names) || r.attributes as attributes) new;
    analyze pg_temp.import_match (ref, unused_ref, differs);

    select count(*), count(*) filter (where differs), count(*) filter (where differs and old_email is distinct from email and old_email is not null)
    into existing, changed, addresses_changed from pg_temp.import_match;

    update notify.contact c set email = m.email, name = m.name, attributes = m.attributes
    from (select * from pg_temp.import_match where differs order by ref) m where c.ref = m.ref;

    select count(*) into members_before from notify.membership where sync and group_id = target;
    delete from notify.membership m
    where sync and m.group_id = target and not exists (select from pg_temp.import_match k where k.ref = m.contact_ref);
    get diagnostics removed = row_count;

    -- From here on, import_row holds only the new contacts.
    if existing > 0 then
        delete from pg_temp.import_row r using pg_temp.import_match m where r.ref = m.unused_ref;
    end if;
    -- No index finds contacts by address, and a set operation reads each side once whatever the planner expects.
    addresses_taken := 0;
    if exists (select from notify.contact where tenant_id = owner) and exists (select from pg_temp.import_row where id = email) then
        select count(*) into addresses_taken from (
            select email from pg_temp.import_row where id = email intersect select email from notify.contact where tenant_id = owner) taken;
    end if;
    insert into notify.contact (ref, tenant_id, id, email, name, attributes) overriding system value
    select ref, owner, id, email, name, attributes from pg_temp.import_row;
    get diagnostics added = row_count;
    perform notify._require_own_contacts(owner) where added > 0;

    with people as not materialized (
        select ref, groups from pg_temp.import_match union all select ref, groups from pg_temp.import_row
    ), wanted as (
        select ref, target as group_id from people where target is not null
        union all
        select p.ref, g.id
        from (select ref, unnest(groups) as name from people) p
        join notify.contact_group g on g.tenant_id = owner and g.name = p.name
        where g.id is distinct from target
    )
    insert into notify.membership (group_id, contact_ref)
    select distinct group_id, ref from wanted w
    where not exists (select from notify.membership m where m.contact_ref = w.ref and m.group_id = w.group_id)
    order by 1, 2;
    get diagnostics joined = row_count;

    with people as not materialized (select ref, email from pg_temp.import_match union all select ref, email from pg_temp.import_row)
    select (select count(*) from people p, notify._declined(owner, (p.ref, owner, null, null, null, null), p.email, only_kind) where is_declined),
        (select count(*) from people join notify.suppression s on s.address = email)
    into unsubscribed, suppressed;
end $$;
