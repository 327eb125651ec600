-- A tenant's daily limit. A run asks before it sends what it has claimed, and each e-mail counts from then on,
-- unless it turns out not to leave. Once the limit is reached, the survey leaves out that tenant's ordinary e-mail.

-- Starts a new day if it is time, and gives back what was counted and has not left. Returns the row, locked.
create or replace function notify._settle_daily_use(tenant integer) returns notify.daily_use
language plpgsql as $$
declare
    today notify.daily_use;
    unused integer;
begin
    insert into notify.daily_use (tenant_id, day_ends_at) values (tenant, '-infinity') on conflict do nothing;
    select * into today from notify.daily_use where tenant_id = tenant for update;

    select coalesce(array_agg(o.id) filter (where o.is_open), '{}'), count(*) filter (where not o.is_open and not exists (
        select from notify.history h where h.id = o.id and (h.status in ('sent', 'failed') or h.maybe_duplicate) offset 0))
    into today.open_ids, unused
    from (
        select given.id,
            exists (select from notify._work w where w.id = given.id and (w.claimed or w.attempt_key is not null) offset 0) as is_open
        from unnest(today.open_ids) given (id) offset 0) o;
    today.used := today.used - unused;
    if today.day_ends_at <= now() then
        today.day_ends_at := notify._next_clock_time('00:00', null, notify._zone_of(0, tenant), now());
        today.used := cardinality(today.open_ids);
    end if;
    return today;
end $$;

-- Counts as many of a tenant's claims as its limit allows, and returns the others.
create or replace function notify._ration(tenant integer, ids bigint[]) returns bigint[]
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    today notify.daily_use := notify._settle_daily_use(tenant);
    most constant integer := coalesce((select t.daily_limit from notify.tenant t where t.id = tenant), 2147483647);
    room constant integer := greatest(most - today.used, 0);
    uncounted constant bigint[] := array(
        select q.id from notify.queue q
        where q.id = any (array(select unnest(ids) except select unnest(today.open_ids))) order by q.lane > 0, q.due_at, q.id);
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
    perform notify._ration(u.tenant_id, '{}')
    from (select tenant_id from notify.daily_use where open_ids <> '{}' and held_until > now() for update skip locked) u;
end $$;
