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
