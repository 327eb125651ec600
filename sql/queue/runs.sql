-- Runs, their leases, and what a crash leaves behind.

-- What a drain has sent must stay recorded, whatever the database's default.
create or replace function notify._commit_durably() returns void
language sql as $$
    select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'
$$;

create or replace function notify._start_run(lease interval, sealing_key bigint, out id bigint)
language plpgsql as $$
begin
    update notify.installation i set last_run_id = i.last_run_id + 1, last_drain_at = now() returning i.last_run_id into id;
    insert into notify.run (id, lease_until, key_id) values (id, clock_timestamp() + lease, sealing_key);
end $$;

-- A lease that has lapsed stays lapsed: its claims may be another run's by now.
create or replace function notify._extend_lease(this_run bigint, lease interval) returns boolean
language plpgsql as $$
begin
    update notify.run set lease_until = clock_timestamp() + lease where id = this_run and lease_until > clock_timestamp();
    return found;
end $$;

-- The lock keeps notify._recover_runs away until the caller's transaction has ended.
create or replace function notify._holds_lease(this_run bigint) returns boolean
language plpgsql as $$
begin
    perform from notify.run where id = this_run and lease_until > clock_timestamp() for key share;
    return found;
end $$;

-- Hands back every claim as not sent. Only for a run that has recorded every outcome.
create or replace function notify._finish_run(this_run bigint) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    delete from notify.run where id = this_run;
    perform notify._unbundle(notify._lock_bundles(this_run, '{(,)}'), '{(,)}');
end $$;

-- Frees the claims of runs whose lease has lapsed. Only those that were cleared to leave are in doubt.
create or replace function notify._recover_runs() returns void
language plpgsql as $$
declare
    crashed bigint[] := array(select id from notify.run where lease_until <= now() for update skip locked);
begin
    if crashed = '{}' then
        return;
    end if;
    perform notify._unbundle(array(select first_id from notify.bundle where run_id = any (crashed)), '{(,)}');
    update notify.queue q
    set run_id = 0, attempts = q.attempts + 1, maybe_duplicate = true, with_backup = c.is_backup,
        tries = notify._with_try(q.tries, 'unknown', 'the run that held it crashed or lost its lease', null)
    from notify.clearance c, unnest(c.ids) span, lateral (
        select id from notify.queue where id >= lower(span) and id < upper(span) and run_id = c.run_id and attempt_key is null
        for update skip locked) cleared
    where c.run_id = any (crashed) and q.id between cleared.id and cleared.id;
    delete from notify.run where id = any (crashed);
end $$;
