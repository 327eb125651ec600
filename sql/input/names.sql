-- The look-ups that turn users' names into ids.

-- The tenant of a command that names none.
create or replace function notify._implied_tenant() returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    if exists (select from notify.tenant where name <> 'default') then
        perform notify._bad_input('this database has named tenants, and none was given',
            'pass tenant => ''NAME''; `notifyctl tenant list` shows them');
    end if;
    return 'default';
end $$;

create or replace function notify._has_tenant(tenant text) returns boolean
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select exists (select from notify.tenant t where t.name = tenant)
$$;

create or replace function notify._find_tenant(tenant text) returns integer
language plpgsql stable as $$
declare
    result integer;
begin
    select t.id into result from notify.tenant t where t.name = tenant;
    if not found then
        perform notify._bad_input('unknown tenant ' || notify._shown(tenant), '`notifyctl tenant list` shows the tenants');
    end if;
    return result;
end $$;

create or replace function notify._ensure_tenant(tenant text) returns integer
language plpgsql as $$
declare
    result integer;
begin
    loop
        select t.id into result from notify.tenant t where t.name = tenant;
        exit when found;
        perform notify._require_no(notify._name_problem('tenant', tenant));
        insert into notify.tenant (name) values (tenant) on conflict do nothing returning id into result;
        perform notify._restore_opt_outs(tenant, result) where result is not null;
    end loop;
    return result;
end $$;

create or replace function notify._unknown_contact(tenant text, contact text) returns void
language plpgsql stable as $$
begin
    perform notify._bad_input('unknown contact ' || notify._shown(contact) || ' in tenant ' || notify._shown(tenant), coalesce(
        (select 'people are added to the shared tenant ' || notify._shown(s.name) || ', and a workspace''s members are those in its groups'
            from notify.tenant s where s.shared and s.name <> tenant),
        '`notifyctl contact list` shows the contacts; `contact import` and notify.upsert_contact add them'));
end $$;

-- A contact as the named tenant sees them: a shared person comes with the workspace's id, which is null if that is new.
create or replace function notify._find_contact(tenant text, contact text) returns notify.contact
language plpgsql stable as $$
declare
    result notify.contact;
begin
    select c.* into result from notify.contact c
    where c.tenant_id = (select t.id from notify.tenant t where t.name = tenant) and c.id = contact;
    if found then
        return result;
    end if;
    select c.ref, (select t.id from notify.tenant t where t.name = tenant), c.id, c.email, c.name, c.attributes into result
    from notify.contact c where c.tenant_id = (select s.id from notify.tenant s where s.shared) and c.id = contact;
    if not found then
        perform notify._unknown_contact(tenant, contact);
    end if;
    return result;
end $$;

-- The same for a batch or a listing, to which a workspace's outsiders are unknown.
create or replace function notify._find_member(tenant text, contact text) returns notify.contact
language plpgsql stable as $$
declare
    result constant notify.contact := notify._find_contact(tenant, contact);
begin
    if result.tenant_id is null or notify._is_outsider(result.tenant_id, result.ref) then
        perform notify._unknown_contact(tenant, contact);
    end if;
    return result;
end $$;

create or replace function notify._find_group(tenant text, group_name text) returns integer
language plpgsql stable as $$
declare
    result integer;
begin
    select g.id into result from notify.contact_group g
    where g.tenant_id = (select t.id from notify.tenant t where t.name = tenant) and g.name = group_name;
    if not found then
        perform notify._bad_input('unknown group ' || notify._shown(group_name) || ' in tenant ' || notify._shown(tenant),
            '`notifyctl group list` shows the groups');
    end if;
    return result;
end $$;

create or replace function notify._ensure_group(tenant text, group_name text) returns integer
language plpgsql as $$
declare
    owner integer := notify._ensure_tenant(tenant);
    result integer;
begin
    loop
        select g.id into result from notify.contact_group g where g.tenant_id = owner and g.name = group_name;
        exit when found;
        perform notify._require_no(notify._name_problem('group', group_name));
        insert into notify.contact_group (tenant_id, name) values (owner, group_name) on conflict do nothing;
    end loop;
    return result;
end $$;

create or replace function notify._find_kind(kind text) returns notify.kind
language plpgsql stable as $$
declare
    result notify.kind;
begin
    select k.* into result from notify.kind k where k.name = kind;
    if not found then
        perform notify._bad_input('unknown kind ' || notify._shown(kind), coalesce(
            (select 'did you mean ' || string_agg(k.name, ' or ' order by k.name) || '?'
                from notify.kind k where k.active and k.name = k.app || '.' || kind),
            'declare it with `notifyctl kind sync FILE`'));
    end if;
    return result;
end $$;

create or replace function notify._find_channel(channel text) returns notify.channel
language plpgsql stable as $$
begin
    if not exists (select from notify.known_channel k where k.name::text = channel) then
        perform notify._bad_input('unknown channel ' || notify._shown(channel),
            'the channels are ' || (select string_agg(k.name::text, ', ' order by k.name) from notify.known_channel k)
                || '; a kinds file declares others');
    end if;
    return channel::notify.channel;
end $$;

create or replace function notify._valid_channels(kind text, names text[]) returns notify.channel[]
language plpgsql as $$
declare
    name text;
begin
    -- An array may have several dimensions, and any first index.
    names := array(select unnest(names));
    foreach name in array names loop
        perform notify._find_channel(name);
        if cardinality(array_positions(names, name)) > 1 then
            perform notify._bad_input('channel ' || notify._shown(name) || ' is listed twice for kind ' || kind);
        end if;
    end loop;
    return names::notify.channel[];
end $$;
