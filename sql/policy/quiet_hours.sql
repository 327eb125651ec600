-- A kind's quiet hours, on each person's own clock.

-- When these quiet hours end, or null if the clocks show a time outside them.
create or replace function notify._quiet_end(starts time, ends time, zone text, moment timestamptz) returns timestamptz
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

-- Until when a kind's quiet hours hold a person's messages, or null if they do not now.
create or replace function notify._quiet_until(kind integer, person bigint, tenant integer) returns timestamptz
language plpgsql stable as $$
begin
    return (
        select notify._quiet_end(k.quiet_from, k.quiet_until, notify._zone_of(person, tenant), now())
        from notify.kind k where k.id = kind);
end $$;
