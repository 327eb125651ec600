-- Who a batch is for: its names looked up, and its conditions. A condition is data, and never becomes SQL.

create or replace function notify._selected_groups(tenant text, names text[], all_tenants boolean) returns integer[]
language plpgsql stable as $$
begin
    if not all_tenants then
        return notify._with_subgroups(array(select notify._find_group(tenant, g) from unnest(names) g));
    end if;
    perform notify._bad_input('no tenant has a group ' || notify._shown(g), '`notifyctl group list --tenant T` shows a tenant''s groups')
    from unnest(names) g where not exists (select from notify.contact_group where name = g);
    return notify._with_subgroups(array(select id from notify.contact_group where name = any (names)));
end $$;

-- Without a tenant, it looks at every tenant's contacts.
create or replace function notify._has_attribute(tenant text, attribute text) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_custom_plan as $$
declare
    owner constant integer := case when tenant is not null then notify._find_tenant(tenant) end;
begin
    if owner is null then
        return exists (select from notify.contact c where c.attributes ? attribute);
    end if;
    return exists (select from notify._people(owner) c where c.attributes ? attribute);
end $$;

-- Refuses an attribute that nobody has, as a typo: under != or ! it would select everybody.
create or replace function notify._checked_conditions(given jsonb, tenant text) returns notify.condition[]
language plpgsql stable as $$
declare
    conditions constant notify.condition[] := array(select k from jsonb_populate_recordset(null::notify.condition, given) k);
    k notify.condition;
begin
    foreach k in array conditions loop
        if k.attribute not in ('id', 'email', 'name') and not notify._has_attribute(tenant, k.attribute) then
            perform notify._bad_input('where: no contact has the attribute ' || notify._shown(k.attribute),
                'check its spelling against `notifyctl contact list --json`');
        end if;
    end loop;
    return conditions;
end $$;

create or replace function notify._resolve_selection(spec jsonb) returns notify.selection
language plpgsql stable as $$
declare
    given record;
    declared notify.kind;
    earlier record;
    result notify.selection;
begin
    select * into given from jsonb_to_record(spec) s (
        tenant text, kind text, groups text[], exclude_groups text[], contacts text[], "all" boolean, rest_of bigint,
        all_tenants boolean, "where" jsonb, fields text[], url text, push_body text);
    perform notify._require_no(coalesce(notify._link_problem(given.url), notify._size_problem('push_body', given.push_body, 16384)));

    result.all_tenants := coalesce(given.all_tenants, false);
    result.group_ids := notify._selected_groups(given.tenant, given.groups, result.all_tenants);
    result.excluded_group_ids := notify._selected_groups(given.tenant, given.exclude_groups, result.all_tenants);
    result.contact_refs := array(select (notify._find_member(given.tenant, c)).ref from unnest(given.contacts) c);
    result.tenant_id := notify._find_tenant(given.tenant);
    result.everyone := coalesce(given."all", false);
    if notify._is_workspace(result.tenant_id) then
        if result.all_tenants then
            perform notify._bad_input('a workspace''s batch cannot go to all tenants', 'send it from the shared tenant');
        elsif result.everyone then
            result.contact_refs := result.contact_refs || array(select ref from notify._members(result.tenant_id));
            result.everyone := false;
        end if;
    end if;
    result.conditions := notify._checked_conditions(given."where", case when not result.all_tenants then given.tenant end);
    result.rest_of := given.rest_of;
    result.fields := coalesce(given.fields, '{}');
    result.attribute_fields := array(select f from unnest(result.fields) f where f not in ('id', 'email', 'name'));

    declared := case when given.kind is not null then notify._find_kind(given.kind) end;
    result.kind_id := declared.id;
    result.required := coalesce(declared.required, '{}');
    result.recommended := coalesce(declared.recommended, notify._default_channels());

    if given.rest_of is not null then
        select b.state = 'cancelled' or b.id in (select id from notify._cancelled_batches) as is_cancelled,
            notify._batch_has_work(b.id) as has_work into earlier
        from notify.batch b where b.id = given.rest_of and b.tenant_id = result.tenant_id and b.spec is not null;
        if not found then
            perform notify._bad_input('unknown batch ' || given.rest_of || ' in tenant ' || notify._shown(given.tenant),
                '`notifyctl batch list` shows the batches');
        elsif not earlier.is_cancelled then
            perform notify._refuse('batch ' || given.rest_of || ' is not cancelled, so it has no rest',
                'stop it with `notifyctl batch cancel ' || given.rest_of || '`');
        elsif earlier.has_work then
            perform notify._refuse('batch ' || given.rest_of || ' still has deliveries in flight, so its rest is not known yet',
                'try again after the next drain');
        end if;
    end if;
    return result;
end $$;
