-- A tenant's daily limit. A run asks before it sends what it has claimed, and each e-mail counts from then on,
-- unless it turns out not to leave. Once the limit is reached, the survey leaves out that tenant's ordinary e-mail.

create or replace function notify._counts_toward_limit(channel notify.channel, urgent boolean) returns boolean
language sql stable as $$
    select channel = 'email' and not urgent
$$;

-- Starts a new day if it is time, and gives back what was counted and has not left. Returns the row, locked.
create or replace function notify._settle_daily_use(tenant integer) returns notify.daily_use
language plpgsql as $$
declare
    today notify.daily_use;
    in_flight bigint[];
begin
    insert into notify.daily_use (tenant_id, day_ends_at) values (tenant, '-infinity') on conflict do nothing;
    select * into today from notify.daily_use where tenant_id = tenant for update;

    in_flight := notify._in_flight(today.open_ids);
    today.used := today.used - (
        select count(*) from (select unnest(today.open_ids) except select unnest(in_flight)) settled (id)
        where not exists (select from notify._finished(settled.id) h where h.status in ('sent', 'failed') or h.maybe_duplicate));
    today.open_ids := in_flight;
    if today.day_ends_at <= now() then
        today.day_ends_at := notify._next_clock_time('00:00', null, notify._zone_of(0, tenant), now());
        today.used := cardinality(in_flight);
    end if;
    return today;
end $$;

-- Counts as many of a tenant's claims as its limit allows, in the order given, and returns the others.
create or replace function notify._use_daily_quota(tenant integer, ids bigint[]) returns bigint[]
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    today constant notify.daily_use := notify._settle_daily_use(tenant);
    counted constant int8multirange := notify._as_spans(today.open_ids);
    uncounted constant bigint[] := array(select id from unnest(ids) id where (id <@ counted) is not true);
    most constant integer := coalesce((select t.daily_limit from notify.tenant t where t.id = tenant), 2147483647);
    room constant integer := greatest(most - today.used, 0);
    admitted constant integer := least(room, cardinality(uncounted));
begin
    update notify.daily_use
    set day_ends_at = today.day_ends_at, used = today.used + admitted, open_ids = today.open_ids || uncounted[:admitted],
        held_until = case when admitted = room then today.day_ends_at when held_until > now() then now() else held_until end
    where tenant_id = tenant;
    return uncounted[admitted + 1:];
end $$;

-- A tenant at its limit gets no claims, so this is how it gets back what a run handed back.
create or replace function notify._settle_limits() returns void
language plpgsql as $$
begin
    perform notify._use_daily_quota(u.tenant_id, '{}')
    from (select tenant_id from notify.daily_use where open_ids <> '{}' and held_until > now() for update skip locked) u;
end $$;
