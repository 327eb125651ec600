-- People's own clocks. PostgreSQL's time zones decide: a time that a clock change skips is read
-- with the earlier offset, so 02:30 becomes 03:30, and one that it repeats is the second.

-- The name, if it is a zone's. PostgreSQL would also take CET, which has no summer, UTC+2, which lies west,
-- and right/UTC, which counts leap seconds.
create or replace function notify.known_zone(name text) returns text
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
create or replace function notify.zone_with_capitals(name text) returns text
language sql strict set timezone = 'UTC' as $$
    select set_config('timezone', name, true)
$$;

create or replace function notify.zone_or_tenants(own text, tenant integer) returns text
language plpgsql stable as $$
begin
    return coalesce(notify.known_zone(own), (select t.time_zone from notify.tenant t where t.id = tenant), 'UTC');
end $$;

-- person is 0 for a bare address.
create or replace function notify.zone_of(person bigint, tenant integer) returns text
language plpgsql stable as $$
declare
    own record;
begin
    select c.attributes ->> 'time_zone' as zone, c.tenant_id into own from notify.contact c where c.ref = person;
    return notify.zone_or_tenants(own.zone, coalesce(own.tenant_id, tenant));
end $$;

-- When the clocks next show this time, on this day of the week or on any.
create or replace function notify.next_clock_time(wanted time, weekday integer, zone text, after timestamptz) returns timestamptz
language plpgsql stable as $$
declare
    day date := (after at time zone zone)::date - 1;
begin
    while extract(isodow from day) <> weekday or (day + wanted) at time zone zone <= after loop
        day := day + 1;
    end loop;
    return (day + wanted) at time zone zone;
end $$;

-- When these quiet hours end, or null if the clocks show a time outside them.
create or replace function notify.quiet_end(starts time, ends time, zone text, moment timestamptz) returns timestamptz
language plpgsql stable strict as $$
declare
    clock constant timestamp := moment at time zone zone;
begin
    if clock::time >= starts and clock::time < ends or ends < starts and clock::time < ends then
        return (clock::date + ends) at time zone zone;
    elsif ends < starts and clock::time >= starts then
        return (clock::date + 1 + ends) at time zone zone;
    end if;
    return null;
end $$;

-- The check before sending asks this first, so that other kinds cost it nothing.
create or replace view notify.quiet_kinds as
select id from notify.kind where quiet_from is not null;

-- Until when a kind's quiet hours hold a person's messages, or null if they do not now.
create or replace function notify.quiet_until(kind integer, person bigint, tenant integer) returns timestamptz
language plpgsql stable as $$
begin
    return (
        select notify.quiet_end(k.quiet_from, k.quiet_until, notify.zone_of(person, tenant), now())
        from notify.kind k where k.id = kind);
end $$;

-- Puts off those of these due rows that quiet hours hold, and returns the others.
create or replace function notify.hold_for_quiet_hours(ids bigint[]) returns bigint[]
language plpgsql as $$
begin
    if not exists (select from notify.quiet_kinds) then
        return ids;
    end if;
    update notify.queue q
    -- A fallback lets the step before it try again first.
    set due_at = held.until + case when q.deferred and exists (
            select from notify.queue s where s.contact_ref = q.contact_ref and s.origin = q.origin and s.step between 1 and q.step - 1)
        then interval '5 minutes' else interval '0' end,
        awaits = coalesce(q.awaits, 'address')
    from (
        select id, notify.quiet_until(kind_id, contact_ref, tenant_id) as until from notify.queue
        where id = any (ids) and not urgent and kind_id = any (array(select id from notify.quiet_kinds)) offset 0) held
    where q.id = held.id and held.until is not null;
    return array(select id from notify.queue where id = any (ids) and due_at + interval '0' <= now());
end $$;
