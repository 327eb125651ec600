-- Requests with an idempotency key, from their commit until a definite answer.

-- Commits an attempt before its request goes out. False if the run no longer holds every member.
create or replace function notify._open_attempt(
    this_run bigint, wanted notify.channel, sender text, scope text, new_key uuid, is_partial boolean,
    ids bigint[], payload bytea, sealed_with bigint)
returns boolean language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    held tid[];
begin
    if not notify._holds_lease(this_run) then
        return false;
    end if;
    held := array(select ctid from notify.queue where id = any (ids) and run_id = this_run and attempt_key is null order by id for update);
    if cardinality(held) <> cardinality(ids) then
        return false;
    end if;
    perform notify._commit_durably();
    update notify.queue set attempt_key = new_key where ctid = any (held);
    insert into notify.attempt (key, channel, provider, key_scope, partial, run_id, delivery_ids, secret, key_id)
    values (new_key, wanted, sender, scope, is_partial, this_run, ids, payload, sealed_with);
    return true;
end $$;

-- Notes that a request's members may have left, and will be sent again where its key does not hold.
create or replace function notify._doubt_attempt(doubted uuid, is_backup boolean, why text) returns void
language sql set enable_seqscan = off set jit = off as $$
    update notify.queue q set maybe_duplicate = true, with_backup = is_backup, tries = notify._with_try(q.tries, 'unknown', why, doubted)
    from notify.attempt a where a.key = doubted and q.id = any (a.delivery_ids) and q.attempt_key = doubted
$$;

-- Ends an attempt while the run keeps its members, to send them in other ones.
create or replace function notify._dissolve_attempt(this_run bigint, refused uuid) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    ids bigint[];
begin
    delete from notify.attempt where key = refused and run_id = this_run returning delivery_ids into ids;
    update notify.queue set attempt_key = null where id = any (ids) and attempt_key = refused;
    return ids is not null;
end $$;

-- How an open attempt's members stand: 'free' to go, 'held' for now, or 'stopped' for good.
create or replace function notify._attempt_members(a notify.attempt) returns table (standing text)
language sql stable as $$
    select case when w.obstacle is null or w.obstacle = 'moved' then 'free' when c.next = 'pending' then 'held' else 'stopped' end
    from (select id, obstacle from notify._work where id = any (a.delivery_ids) offset 0) w, notify._consequence(w.obstacle, w.id) c
$$;

create or replace function notify._replays_due() returns table (channel text, provider text)
language plpgsql stable set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return query select distinct a.channel::text, a.provider from notify._due_attempts a;
end $$;

-- Takes over the oldest due attempt of these providers that has at most this many members.
create or replace function notify._take_attempt(this_run bigint, providers text[], most_members integer)
returns table (key uuid, key_scope text, partial boolean, age interval, replays integer, server_errors integer,
    any_free boolean, all_free boolean, ids bigint[], payload bytea, payload_key bigint)
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_column
declare
    taken notify.attempt;
begin
    if not notify._holds_lease(this_run) then
        return;
    end if;
    update notify.attempt set run_id = this_run, replays = replays + 1
    where id = (
        select a.id from notify.attempt a join notify._due_attempts d on (d.id, d.run_id, d.due_at) = (a.id, a.run_id, a.due_at)
        where a.provider = any (providers) and cardinality(a.delivery_ids) <= most_members
        order by a.id limit 1 for update of a skip locked)
    returning * into taken;
    if not found then
        return;
    end if;
    update notify.queue set run_id = this_run where id = any (taken.delivery_ids) and attempt_key = taken.key;
    return query
    select taken.key, taken.key_scope, taken.partial, now() - taken.created_at, taken.replays, taken.server_errors,
        bool_or(standing = 'free') is true, bool_and(standing = 'free') is true, taken.delivery_ids, taken.secret, taken.key_id
    from notify._attempt_members(taken);
end $$;
