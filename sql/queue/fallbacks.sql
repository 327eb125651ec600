-- Fallback chains. A later step waits, due at infinity, until the step before it has failed or is taking long.

-- Two runs that end a person's last two deliveries at once would each see the other's still queued. Under this
-- lock, the later one sees both gone. Take it before locking a fallback, which its holder may be about to write.
create or replace function notify._lock_chains() returns void
language sql as $$
    select pg_advisory_xact_lock(hashtext('notify'), hashtext('chains'))
$$;

-- The fallbacks whose turn comes after these steps: the chain's next step that is still queued, unless that has had its turn.
create or replace function notify._next_fallbacks(steps notify.ended[]) returns table (id bigint, after notify.ended)
language sql stable as $$
    select f.id, e from unnest(steps) e, lateral (
        select q.id, q.deferred from notify._queued_for(e.contact_ref, e.origin) q where q.step > e.step
        order by q.step fetch first row with ties) f
    where e.step > 0 and f.deferred
$$;

-- Skips the rest of a chain that has reached its person, and gives the next step its turn in any other.
create or replace function notify._advance_chains(ended notify.ended[]) returns void
language plpgsql as $$
begin
    perform notify._finish_alike(notify._lock_idle(array(
        select q.id from unnest(ended) e, notify._queued_for(e.contact_ref, e.origin) q
        where e.status = 'sent' and e.step > 0 and q.step > 0 and q.channel <> e.channel)), 'skipped', 'fallback_not_needed');

    -- Skipping a fallback here would leave it waiting for good. Only a short step can have it locked: an application
    -- that removes a contact locks their rows only if it can have all of them, and this transaction has one.
    update notify.queue set due_at = now() where id = any (array(
        select f.id from notify._next_fallbacks(ended) f
        where not exists (select from notify._queued_for((f.after).contact_ref, (f.after).origin) s where s.step = (f.after).step)));
end $$;

-- A step that is being retried gives its fallback a time, so that it cannot hold the chain up for long.
create or replace function notify._start_fallback_clocks(tried notify.ended[]) returns void
language plpgsql as $$
declare
    fallbacks constant bigint[] := array(select id from notify._next_fallbacks(tried));
begin
    update notify.queue set due_at = now() + notify._fallback_delay() where id = any (array(
        select id from notify.queue where id = any (fallbacks) and not isfinite(due_at) for update skip locked));
end $$;

create or replace function notify._fallback_delay() returns interval
language sql immutable as $$
    select interval '5 minutes'
$$;

-- When a channel is unavailable, the fallbacks of all its due work get their time.
create or replace function notify._start_channel_fallbacks(unavailable notify.channel) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    perform notify._start_fallback_clocks(array(
        select distinct (s.contact_ref, s.origin, s.channel, s.step, null)::notify.ended
        from notify.queue f, notify._queued_for(f.contact_ref, f.origin) s, notify._obstacle(row(s.*)) c
        where not f.ready and f.due_at = 'infinity' and f.channel <> unavailable
            and s.channel = unavailable and s.due_at <= now() and coalesce(c.obstacle, '') not in ('paused', 'quiet_hours')
            and not (notify._counts_toward_limit(s.channel, s.urgent) and s.tenant_id = any (array(select id from notify._tenants_at_limit)))));
end $$;

-- The fallbacks that would get their turn if these deliveries were cancelled.
create or replace function notify._fallbacks_of(ids bigint[]) returns bigint[]
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    return array(
        select f.id
        from (
            select contact_ref, origin, count(*) as chosen from notify.queue
            where id = any (ids) and step > 0 and not deferred and not cancel_requested group by 1, 2) c,
        notify._queued_for(c.contact_ref, c.origin) f
        where f.deferred and c.chosen = (
            select count(*) from notify._queued_for(c.contact_ref, c.origin) s where s.step > 0 and not s.deferred and not s.cancel_requested));
end $$;
