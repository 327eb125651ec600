-- People's own clocks. PostgreSQL's time zones decide: a time that a clock change skips is read
-- with the earlier offset, so 02:30 becomes 03:30, and one that it repeats is the second.

-- The name, if it is a zone's. PostgreSQL would also take CET, which has no summer, UTC+2, which lies west,
-- and right/UTC, which counts leap seconds.
create or replace function notify._known_zone(name text) returns text
language plpgsql stable strict as $$
begin
    name := btrim(name);
    if name collate "C" !~* '^(?:utc|gmt|etc/gmt[+-](?:[0-9]|1[0-4])|(?!right/)[a-z]+(?:/[a-z_-]+){1,2})$' then
        return null;
    end if;
    perform now() at time zone name;
    return name;
exception when invalid_parameter_value then
    return null;
end $$;

-- A known zone's name as it is usually written. The SET clause gives the caller its own zone back.
create or replace function notify._zone_with_capitals(name text) returns text
language sql strict set timezone = 'UTC' as $$
    select set_config('timezone', name, true)
$$;

create or replace function notify._zone_or_tenants(own text, tenant integer) returns text
language plpgsql stable as $$
begin
    return coalesce(notify._known_zone(own), (select t.time_zone from notify._identities t where t.id = tenant), 'UTC');
end $$;

-- person is 0 for a bare address. A contact without a zone has their own tenant's, but a shared person has the sender's.
create or replace function notify._zone_of(person bigint, tenant integer) returns text
language plpgsql stable as $$
declare
    own record;
begin
    select c.attributes ->> 'time_zone' as zone, c.tenant_id into own from notify.contact c where c.ref = person;
    return notify._zone_or_tenants(own.zone, coalesce(nullif(own.tenant_id, notify._shared_tenant()), tenant));
end $$;

-- When the clocks next show this time, on this day of the week or on any.
create or replace function notify._next_clock_time(wanted time, weekday integer, zone text, after timestamptz) returns timestamptz
language plpgsql stable as $$
declare
    day date := (after at time zone zone)::date - 1;
begin
    while extract(isodow from day) <> weekday or (day + wanted) at time zone zone <= after loop
        day := day + 1;
    end loop;
    return (day + wanted) at time zone zone;
end $$;

create or replace function notify._digest_closes(declared notify.kind, person bigint, tenant integer, joins timestamptz) returns timestamptz
language plpgsql stable as $$
begin
    if declared.digest_period is not null then
        return joins + declared.digest_period;
    end if;
    return notify._next_clock_time(declared.digest_time, declared.digest_weekday, notify._zone_of(person, tenant), joins);
end $$;

-- Version 2 stored any time, and JSON has a form only for the years 1 to 9999.
create or replace function notify._writable_time(moment timestamptz) returns timestamptz
language sql immutable strict as $$
    select least(greatest(moment, '0001-01-01 00:00Z'), '9999-12-31 00:00Z')
$$;
