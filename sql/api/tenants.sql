-- A tenant's identity.

-- Null leaves a value alone. The empty text clears one, as 0 does the daily limit.
create or replace function notify.set_tenant(
    tenant text, from_name text default null, from_address text default null, reply_to text default null,
    app_url text default null, logo_url text default null, color text default null, footer text default null,
    locale text default null, time_zone text default null, daily_limit integer default null)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    named constant text := coalesce(tenant, notify._implied_tenant());
    shared_name constant text := (select t.name from notify.tenant t where t.shared);
begin
    -- The arguments may be a customer's input, which must neither sign the whole product's mail nor receive a reset's token.
    if named = shared_name then
        perform notify._bad_input('notify.set_tenant cannot change the shared tenant', 'use `notifyctl tenant set`');
    elsif shared_name is not null and app_url is not null then
        perform notify._bad_input('notify.set_tenant cannot change a workspace''s app_url', 'use `notifyctl tenant set --app-url`');
    end if;
    perform notify._set_tenant(named, from_name, from_address, reply_to, app_url, logo_url, color, footer, locale, time_zone, daily_limit);
end $$;
