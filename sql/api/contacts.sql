-- Contacts and groups.

-- A null argument leaves the stored value alone and an empty one clears it. Attributes merge,
-- and a null or empty attribute is removed.
create or replace function notify.upsert_contact(
    tenant text, contact text, email text default null, name text default null, attributes jsonb default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    address text := notify._normal_address(email);
    cleared text[];
    owner integer;
begin
    perform notify._require_no(notify._contact_problem(contact, address, name, attributes));
    cleared := array(select a.key from jsonb_each_text(attributes) a where coalesce(a.value, '') = '');
    owner := notify._ensure_tenant(tenant);
    insert into notify.contact as c (tenant_id, id, email, name, attributes)
    values (owner, contact, address, coalesce(name, ''), coalesce(attributes, '{}') - cleared)
    on conflict (tenant_id, id) do update set
        email = case when upsert_contact.email is null then c.email else excluded.email end,
        name = coalesce(upsert_contact.name, c.name),
        attributes = (c.attributes || excluded.attributes) - cleared;
    perform notify._require_own_contacts(owner);
end $$;

-- Returns whether there was such a contact, so that a delete trigger never fails. A workspace only loses a member.
create or replace function notify.remove_contact(tenant text, contact text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    owner constant integer := (select t.id from notify.tenant t where t.name = tenant);
    removed notify.contact;
begin
    if notify._is_workspace(owner) then
        select c.* into removed from notify.contact c where c.tenant_id = notify._shared_tenant() and c.id = contact;
        return found and notify._leave(owner, removed.ref);
    end if;
    delete from notify.contact c where c.tenant_id = owner and c.id = contact returning c.* into removed;
    if not found then
        return false;
    end if;
    perform notify._begin_erasure(removed.ref, removed.tenant_id, removed.email);
    return true;
end $$;

create or replace function notify.add_to_group(tenant text, group_name text, contact text default null, subgroup text default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    parent integer := notify._ensure_group(tenant, group_name);
begin
    if contact is not null then
        insert into notify.membership (group_id, contact_ref)
        values (parent, (notify._find_contact(tenant, contact)).ref) on conflict do nothing;
    end if;
    if subgroup is not null then
        insert into notify.subgroup values (parent, notify._find_group(tenant, subgroup)) on conflict do nothing;
    end if;
end $$;

create or replace function notify.remove_from_group(tenant text, group_name text, contact text default null, subgroup text default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    parent integer := notify._find_group(tenant, group_name);
    member bigint;
begin
    if contact is not null then
        member := (notify._find_contact(tenant, contact)).ref;
        delete from notify.membership where group_id = parent and contact_ref = member;
    end if;
    if subgroup is not null then
        member := notify._find_group(tenant, subgroup);
        delete from notify.subgroup where parent_id = parent and child_id = member;
    end if;
end $$;
