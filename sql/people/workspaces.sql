-- The shared tenant, which holds every contact, and its workspaces.

-- Null if each tenant has contacts of its own.
create or replace function notify._shared_tenant() returns integer
language plpgsql stable as $$
begin
    return (select id from notify.tenant where shared);
end $$;

-- The tenant that holds the contacts whom this one writes to.
create or replace function notify._home(tenant integer) returns integer
language sql stable as $$
    select coalesce(notify._shared_tenant(), tenant)
$$;

create or replace function notify._is_workspace(tenant integer) returns boolean
language sql stable as $$
    select (tenant <> notify._shared_tenant()) is true
$$;

-- A workspace's members are the people in its groups. `offset 0` keeps the planner from reading all memberships in order.
create or replace function notify._members(workspace integer) returns table (ref bigint)
language sql stable as $$
    select distinct m.contact_ref
    from notify.contact_group g, lateral (select contact_ref from notify.membership where group_id = g.id offset 0) m
    where g.tenant_id = workspace
$$;

-- Whom a tenant's batches and listings are about: its own contacts or, for a workspace, its members.
create or replace function notify._people(tenant integer) returns setof notify.contact
language sql stable as $$
    select * from notify.contact where tenant_id = tenant and not notify._is_workspace(tenant)
    union all
    select c.* from notify._members(tenant) m, notify._contact(m.ref) c where notify._is_workspace(tenant)
$$;

-- Whether a person is none of this tenant's business, because it is a workspace that they are not in.
create or replace function notify._is_outsider(tenant integer, person bigint) returns boolean
language plpgsql stable as $$
begin
    return notify._is_workspace(tenant) and not exists (
        select from notify.membership
        where contact_ref = person and group_id = any (array(select id from notify.contact_group where tenant_id = tenant)));
end $$;

-- Call this after adding a contact. Its lock on the table then keeps notify._share_tenant from coming in between.
create or replace function notify._require_own_contacts(tenant integer) returns void
language plpgsql as $$
begin
    perform notify._bad_input('tenant ' || notify._shown(t.name) || ' is a workspace, and has no contacts of its own',
        'add the person to the shared tenant ' || notify._shown(s.name) || ', and then to a group of the workspace')
    from notify.tenant s, notify.tenant t where s.shared and s.id <> tenant and t.id = tenant;
end $$;

create or replace function notify._require_no_workspaces(tenant integer) returns void
language plpgsql as $$
begin
    perform notify._refuse('tenant ' || notify._shown(s.name) || ' holds the people of workspaces such as ' || notify._shown(w.name),
        'remove the workspaces first')
    from notify.tenant s, notify.tenant w
    where s.id = tenant and s.shared and not w.shared and w.id not in (select tenant_id from notify.tenant_removal);
end $$;

-- Applications that write contacts queue up behind the lock, so it is not waited for long.
create or replace function notify._share_tenant(tenant text, wanted boolean) returns void
language plpgsql set lock_timeout = '2s' as $$
declare
    chosen constant integer := notify._ensure_tenant(tenant);
begin
    if wanted = (select shared from notify.tenant where id = chosen) then
        return;
    end if;
    lock table notify.contact in share row exclusive mode;
    perform notify._require_no_workspaces(chosen);
    perform notify._refuse('tenant ' || notify._shown(t.name) || ' is shared already, and only one can be', 'leave out --shared')
    from notify.tenant t where t.shared and t.id <> chosen;
    perform notify._refuse('tenant ' || notify._shown(t.name) || ' has contacts of its own',
        'move them to ' || notify._shown(tenant) || ' first, as docs/workspaces.md shows')
    from notify.tenant t where wanted and t.id = (select c.tenant_id from notify.contact c where c.tenant_id <> chosen limit 1);
    update notify.tenant set shared = wanted where id = chosen;
    -- Erasing a person would otherwise look through every workspace's groups. Other installations spare their imports this index.
    create index if not exists membership_contact on notify.membership (contact_ref);
exception when lock_not_available then
    perform notify._refuse('an open transaction is writing contacts', 'try again once it has ended');
end $$;
