-- A tenant's identity. It is often a customer's own input, so each part is held to one form.

-- The CLI calls this, and may set what notify.set_tenant refuses.
create or replace function notify._set_tenant(
    tenant text, from_name text, from_address text, reply_to text, app_url text, logo_url text, color text, footer text,
    locale text, time_zone text, daily_limit integer)
returns void language plpgsql as $$
#variable_conflict use_variable
declare
    host constant text := '(?:[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?';
    changed integer;
    zone text := time_zone;
begin
    if time_zone <> '' then
        zone := notify._zone_with_capitals(notify._known_zone(time_zone));
    end if;
    footer := replace(footer, e'\r\n', e'\n');
    perform notify._require_no(coalesce(
        case when from_name <> '' then notify._name_problem('the sender name', from_name) end,
        notify._size_problem('app_url', app_url, 300),
        notify._size_problem('logo_url', logo_url, 700),
        notify._size_problem('footer', footer, 2000),
        notify._locale_problem(nullif(locale, '')),
        case
            when app_url <> '' and app_url collate "C" !~ ('^https?://' || host || '/?$') then
                'app_url ' || notify._shown(app_url) || ' is not an origin, such as https://app.example.org'
            when logo_url <> '' and (logo_url collate "C" !~ ('^https?://' || host || '/') or logo_url ~ '[\x01-\x20\x7f-\x9f"<>\\]') then
                'logo_url ' || notify._shown(logo_url) || ' is not the address of a picture, such as https://example.org/logo.png'
            when color <> '' and color collate "C" !~ '^#(?:[0-9A-Fa-f]{3}){1,2}$' then
                'color ' || notify._shown(color) || ' is not written like #0b57d0'
            when footer ~ '[\x01-\x08\x0b-\x1f\x7f-\x9f]' then 'footer holds a control character'
            when time_zone <> '' and zone is null then
                'time_zone ' || notify._shown(time_zone) || ' is not a name such as Europe/Amsterdam'
            when daily_limit < 0 then 'daily_limit must be positive, or 0 for none'
        end));
    if from_address <> '' then
        from_address := notify._valid_address(from_address);
    end if;
    if reply_to <> '' then
        reply_to := notify._valid_address(reply_to);
    end if;

    changed := notify._ensure_tenant(tenant);
    update notify.tenant t set
        from_name = nullif(coalesce(from_name, t.from_name), ''),
        from_address = nullif(coalesce(from_address, t.from_address), ''),
        reply_to = nullif(coalesce(reply_to, t.reply_to), ''),
        app_url = nullif(coalesce(rtrim(app_url, '/'), t.app_url), ''),
        logo_url = nullif(coalesce(logo_url, t.logo_url), ''),
        color = nullif(coalesce(color, t.color), ''),
        footer = nullif(coalesce(footer, t.footer), ''),
        locale = nullif(coalesce(locale, t.locale), ''),
        time_zone = nullif(coalesce(zone, t.time_zone), ''),
        daily_limit = nullif(coalesce(daily_limit, t.daily_limit), 0)
    where t.id = changed;
end $$;
