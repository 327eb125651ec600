-- Browser push.

create or replace function notify.push_key() returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    result text := (select public_key from notify.vapid_key);
begin
    if result is null then
        perform notify._refuse('there is no VAPID key yet', 'run `notifyctl push key` once');
    end if;
    return result;
end $$;

create or replace function notify.push_subscribe(tenant text, contact text, subscription jsonb, label text default null)
returns bigint language sql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
    select notify._add_subscription(tenant, contact, subscription, label, null, null)
$$;

-- Returns whether this contact had that browser.
create or replace function notify.push_unsubscribe(tenant text, contact text, endpoint text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    owner bigint := (notify._find_contact(tenant, contact)).ref;
begin
    return notify._end_subscription((
        select id from notify.subscription where contact_ref = owner and endpoint_hash = sha256(convert_to(endpoint, 'UTF8'))));
end $$;
