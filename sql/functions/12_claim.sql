-- Runs, and how they take work. Each function is one short transaction.
--
-- The queue swings between empty and millions of rows faster than its statistics follow, so the
-- functions that a drain calls in its loop forbid every plan but index probes.

create or replace function notify.start_run(lease interval, keyed boolean, sealing_key bigint,
    out id bigint, out token_secret bytea)
language plpgsql as $$
begin
    update notify.installation i set last_run_id = i.last_run_id + 1, last_drain_at = now()
    returning i.last_run_id, i.token_secret into id, token_secret;
    insert into notify.run values (id, clock_timestamp() + lease, keyed, sealing_key);
end $$;

-- A lease that has lapsed stays lapsed: its claims may be another run's by now.
create or replace function notify.renew_lease(this_run bigint, lease interval) returns boolean
language plpgsql as $$
begin
    update notify.run set lease_until = clock_timestamp() + lease where id = this_run and lease_until > clock_timestamp();
    return found;
end $$;

-- What a run claimed without a lease would be free to others at once, and look to them like a crash's.
create or replace function notify.holds_lease(this_run bigint) returns boolean
language plpgsql as $$
begin
    return exists (select from notify.run where id = this_run and lease_until > clock_timestamp());
end $$;

-- Moves notifications and fallbacks that have fallen due into their lanes.
create or replace function notify.promote(most integer) returns integer
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    promoted integer;
begin
    update notify.queue set ready = true, deferred = false
    where ctid = any (array(
        select ctid from notify.queue where not ready and due_at <= now() order by due_at limit most for update skip locked));
    get diagnostics promoted = row_count;
    return promoted;
end $$;

-- Every lane with due, unclaimed work, and where that work starts. By tenant, in sending order.
create or replace function notify.survey(wanted notify.channel)
returns table (tenant_id integer, lane bigint, due_at timestamptz, id bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    with recursive heads as (
        select null::integer as tenant_id, -4294967296 as lane, null::timestamptz as due_at, null::bigint as id
        union all
        select next.* from heads, lateral (
            select w.tenant_id, w.lane, w.due_at, w.id from notify.work w
            where w.ready and w.channel = wanted and w.lane > heads.lane and w.lane < 0 and not w.claimed and w.attempt_key is null
            order by w.lane, w.due_at, w.id limit 1) next
    )
    select * from (
        select * from heads where id is not null
        union all
        select head.* from notify.batch b, lateral (
            select w.tenant_id, w.lane, w.due_at, w.id from notify.work w
            where w.ready and w.channel = wanted and w.lane = b.id and w.due_at <= now() and not w.claimed and w.attempt_key is null
            order by w.due_at, w.id limit 1) head
        where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
    ) lanes
    where tenant_id <> all (array(select t.id from notify.tenant t where t.paused))
    order by tenant_id, lane > 0, due_at, id;
end $$;

-- Claims up to quotas[t] rows for each tenant, from its lanes firsts[t] to lasts[t] in turn.
-- Each lane is read from a given position, which spares the walk over dead index entries while
-- an old snapshot keeps them. Large content is left out, to bound a window's memory.
create or replace function notify.take(
    this_run bigint, wanted notify.channel, quotas integer[], firsts integer[], lasts integer[],
    lanes bigint[], from_due timestamptz[], from_id bigint[])
returns table (
    id bigint, tenant_id integer, lane bigint, due_at timestamptz, created_at timestamptz, attempts integer,
    optional boolean, maybe_duplicate boolean, obstacle text, address text, field_values text[], seconds_to_live integer,
    notification_id bigint, content bytea, content_key bigint, subscription bytea, subscription_key bigint)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
#variable_conflict use_column
begin
    if not notify.holds_lease(this_run) then
        return;
    end if;
    return query
    update notify.work w
    set run_id = this_run, attempts = w.attempts + w.in_doubt::integer, maybe_duplicate = w.maybe_duplicate or w.in_doubt,
        tries = case when w.in_doubt then notify.with_try(w.tries, 'unknown', 'the run that held it crashed or lost its lease', null) else w.tries end
    where w.place = any (array(
        select picked.place
        from unnest(quotas, firsts, lasts) t (quota, first_lane, last_lane), lateral (
            select head.place from generate_series(t.first_lane, t.last_lane) i, lateral (
                select h.place from notify.work h
                where h.ready and h.channel = wanted and h.lane = lanes[i] and (h.due_at, h.id) >= (from_due[i], from_id[i])
                    and h.due_at <= now() and not h.claimed and h.attempt_key is null
                order by h.due_at, h.id limit t.quota
                for update skip locked) head
            limit t.quota) picked))
    returning w.id, w.tenant_id, w.lane, w.due_at, w.created_at, w.attempts, w.optional, w.maybe_duplicate,
        coalesce(w.obstacle, ''), coalesce(w.address, ''), w.field_values,
        least(extract(epoch from w.expires_at - now()), 86400)::integer, coalesce(w.notification_id, 0),
        case when w.notification_id is not null then
            (select c.secret from notify.content c where c.id = w.notification_id and octet_length(c.secret) <= 8192) end,
        case when w.notification_id is not null then (select c.key_id from notify.content c where c.id = w.notification_id) end,
        case when w.subscription_id is not null then (select s.secret from notify.subscription s where s.id = w.subscription_id) end,
        case when w.subscription_id is not null then (select s.key_id from notify.subscription s where s.id = w.subscription_id) end;
end $$;

-- Which of a run's claims may no longer be sent.
create or replace function notify.recheck(ids bigint[]) returns setof bigint
language plpgsql stable set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return query select given from unnest(ids) given
    where not exists (select from notify.work w where w.id = given and w.obstacle is null offset 0);
end $$;

-- Commits an attempt before its request goes out. False if the run no longer holds every member.
create or replace function notify.open_attempt(this_run bigint, wanted notify.channel, new_key uuid, ids bigint[], payload bytea, sealed_with bigint)
returns boolean language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    held tid[] := array(select ctid from notify.queue where id = any (ids) and run_id = this_run and attempt_key is null order by id for update);
begin
    if cardinality(held) <> cardinality(ids) then
        return false;
    end if;
    update notify.queue set attempt_key = new_key where ctid = any (held);
    insert into notify.attempt (key, channel, run_id, delivery_ids, secret, key_id) values (new_key, wanted, this_run, ids, payload, sealed_with);
    return true;
end $$;

-- Ends a refused attempt while the run keeps its members, to send them in smaller ones.
create or replace function notify.dissolve_attempt(this_run bigint, refused uuid) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    ids bigint[];
begin
    delete from notify.attempt where key = refused and run_id = this_run returning delivery_ids into ids;
    update notify.queue set attempt_key = null where id = any (ids) and attempt_key = refused;
    return ids is not null;
end $$;

-- Takes over the oldest open attempt that is due for a replay and has at most this many members.
create or replace function notify.take_attempt(this_run bigint, wanted notify.channel, most_members integer)
returns table (key uuid, age interval, replays integer, server_errors integer, payload bytea, payload_key bigint,
    ids bigint[], attempts integer[], obstructed boolean)
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_column
declare
    taken notify.attempt;
begin
    if not notify.holds_lease(this_run) then
        return;
    end if;
    update notify.attempt set run_id = this_run, replays = replays + 1
    where id = (
        select a.id from notify.attempt a, notify.leases l
        where a.channel = wanted and a.due_at <= now() and a.run_id <= l.newest and a.run_id <> all (l.live)
            and cardinality(a.delivery_ids) <= most_members
        order by a.id limit 1 for update of a skip locked)
    returning * into taken;
    if not found then
        return;
    end if;
    update notify.queue set run_id = this_run where id = any (taken.delivery_ids) and attempt_key = taken.key;
    return query
    select taken.key, now() - taken.created_at, taken.replays, taken.server_errors, taken.secret, taken.key_id,
        taken.delivery_ids, array_agg(coalesce(w.attempts, 0) order by m.n), bool_or(w.obstacle is not null)
    from unnest(taken.delivery_ids) with ordinality m (id, n) left join notify.work w on w.id = m.id;
end $$;

-- Grants the next slots of the shared budget if the first is at most lookahead away, and returns
-- the wait until it. Nothing is reserved further ahead, so a Retry-After holds every run at once.
-- A grant lost in a database crash costs nothing, so it does not wait for the disk.
create or replace function notify.reserve_slots(
    wanted notify.channel, spacing interval, slots integer, lookahead interval,
    out granted boolean, out wait interval)
language plpgsql as $$
declare
    first_slot timestamptz;
begin
    perform set_config('synchronous_commit', 'off', true);
    select greatest(last_slot_at + spacing, blocked_until) into first_slot from notify.pace where channel = wanted for update;
    first_slot := greatest(first_slot, clock_timestamp());
    granted := first_slot <= clock_timestamp() + lookahead;
    if granted then
        update notify.pace set last_slot_at = first_slot + spacing * (slots - 1) where channel = wanted;
    end if;
    wait := first_slot - clock_timestamp();
end $$;
