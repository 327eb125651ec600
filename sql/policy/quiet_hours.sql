-- A kind's quiet hours, on each person's own clock.

-- Until when quiet hours hold a person's message, or null if they do not now. Kinds without any cost nothing.
create or replace function notify._quiet_until(kind integer, person bigint, tenant integer, urgent boolean)
returns table (until timestamptz) language sql stable as $$
    select case when kind = any (array(select id from notify.kind where quiet_from is not null)) and not urgent then (
        select notify._quiet_end(k.quiet_from, k.quiet_until, notify._zone_of(person, tenant), now()) from notify._kind(kind) k)
    end
$$;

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
