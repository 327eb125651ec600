-- Requests with an idempotency key, from their commit until a definite answer.

-- Commits an attempt before its request goes out. False if the run no longer holds every member. A member
-- in the queue is marked with the key. One in a bundle gets that mark if it is ever unbundled.
create or replace function notify._open_attempt(
    this_run bigint, wanted notify.channel, sender text, scope text, new_key uuid, is_partial boolean,
    ids bigint[], id_set int8multirange, payload bytea, sealed_with bigint)
returns boolean language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    bundles bigint[];
    bundled integer;
    queued bigint[] := '{}';
begin
    if not notify._holds_lease(this_run) then
        return false;
    end if;
    bundles := notify._lock_bundles(this_run, id_set);
    select count(*) into bundled from notify.bundle b, unnest(b.ids) id where b.first_id = any (bundles) and id <@ id_set and not id <@ b.sent;
    if bundled < cardinality(ids) then
        queued := array(select id from notify.queue where id = any (ids) and run_id = this_run and attempt_key is null for update);
        if bundled + cardinality(queued) < cardinality(ids) then
            return false;
        end if;
        update notify.queue set attempt_key = new_key where id = any (queued);
    end if;
    perform notify._commit_durably();
    insert into notify.attempt (key, channel, provider, key_scope, partial, run_id, delivery_ids, secret, key_id)
    values (new_key, wanted, sender, scope, is_partial, this_run, ids, payload, sealed_with);
    return true;
end $$;

-- Closes attempts, or leaves them open for a replay, as queue.AttemptResult says.
create or replace function notify._record_attempts(this_run bigint, results jsonb, sent_ids bigint[]) returns void
language plpgsql as $$
declare
    result record;
    closed record;
begin
    for result in select * from jsonb_to_recordset(results) r (key uuid, next text, delay double precision, server_errors integer) loop
        if result.next = 'open' then
            update notify.attempt set run_id = 0, due_at = now() + make_interval(secs => result.delay), server_errors = result.server_errors
            where key = result.key and run_id = this_run;
            continue;
        end if;
        delete from notify.attempt where key = result.key and (result.next = 'accepted' or run_id = this_run)
        returning run_id, delivery_ids into closed;
        -- After a takeover this run cannot record those whom the answer refused, so they go again.
        if closed.run_id <> this_run then
            update notify.queue set attempt_key = null
            where id = any (closed.delivery_ids) and attempt_key = result.key and (id = any (sent_ids)) is not true;
        end if;
    end loop;
end $$;

-- Notes that a request's members may have left, and will be sent again where its key does not hold.
create or replace function notify._doubt_attempt(this_run bigint, doubted uuid, is_backup boolean, why text) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    ids constant bigint[] := (select delivery_ids from notify.attempt where key = doubted);
    id_set constant int8multirange := notify._as_spans(ids);
begin
    perform notify._unbundle(notify._lock_bundles(this_run, id_set), id_set);
    update notify.queue set maybe_duplicate = true, with_backup = is_backup, tries = notify._with_try(tries, 'unknown', why, doubted)
    where id = any (ids) and attempt_key = doubted;
end $$;

-- Ends an attempt while the run keeps its members, to send them in other ones.
create or replace function notify._dissolve_attempt(this_run bigint, refused uuid) returns boolean
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    ids bigint[];
begin
    -- Whoever is unbundling a member must be done marking it.
    perform notify._lock_bundles(this_run, '{(,)}');
    delete from notify.attempt where key = refused and run_id = this_run returning delivery_ids into ids;
    update notify.queue set attempt_key = null where id = any (ids) and attempt_key = refused;
    return ids is not null;
end $$;

-- How the members of an attempt that no run holds stand: 'free' to go, 'waiting' for now, or 'stopped' for good.
create or replace function notify._attempt_members(ids bigint[]) returns table (standing text)
language sql stable as $$
    select case
        when obstacle is null or obstacle = 'moved' then 'free'
        when notify._consequence(obstacle) in ('stay', 'promote_again') then 'waiting'
        else 'stopped'
    end
    from notify._obstacles(ids)
$$;

create or replace function notify._replays_due() returns table (channel text, provider text)
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    -- Planning the check before sending would take much of an idle drain's time.
    if exists (select from notify.attempt a where a.due_at <= now()) then
        return query select distinct a.channel::text, a.provider from notify._due_attempts a;
    end if;
end $$;

-- Takes over the oldest due attempt of these providers that has at most this many members.
create or replace function notify._take_attempt(this_run bigint, providers text[], most_members integer)
returns table (key uuid, key_scope text, partial boolean, age interval, replays integer, server_errors integer,
    any_free boolean, all_free boolean, ids bigint[], payload bytea, payload_key bigint)
language plpgsql set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    taken notify.attempt;
begin
    if not notify._holds_lease(this_run) then
        return;
    end if;
    update notify.attempt set run_id = this_run, replays = replays + 1
    where id = (
        select a.id from notify._due_attempts a
        where a.provider = any (providers) and cardinality(a.delivery_ids) <= most_members
        order by a.id limit 1 for update skip locked)
    returning * into taken;
    if not found then
        return;
    end if;
    update notify.queue set run_id = this_run where id = any (taken.delivery_ids) and attempt_key = taken.key;
    return query
    select taken.key, taken.key_scope, taken.partial, now() - taken.created_at, taken.replays, taken.server_errors,
        bool_or(standing = 'free') is true, bool_and(standing = 'free') is true, taken.delivery_ids, taken.secret, taken.key_id
    from notify._attempt_members(taken.delivery_ids);
end $$;
