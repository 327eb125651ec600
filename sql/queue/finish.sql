-- Ending deliveries, and what follows from that for their fallbacks and their content.

-- Moves rows from queue to history. notes has each row's provider id if it was sent, else its
-- reason. Returns those that need a follow-up, which a plain batch's never do.
create or replace function notify._move_to_history(ids bigint[], outcome notify.final_status, notes text[])
returns notify.ended[] language plpgsql as $$
declare
    result notify.ended[];
begin
    with gone as (
        delete from notify.queue w using unnest(ids, notes) as given (id, note)
        where w.id = given.id
        returning w.id, w.batch_id, w.notification_id, w.origin, w.contact_ref, w.subscription_id, w.created_at,
            w.expires_at, w.tenant_id, w.kind_id, w.channel, w.attempts, w.step, w.optional, w.attempt_key,
            w.address, w.key, w.field_values, w.tries, given.note, w.maybe_duplicate, w.deferred, w.urgent,
            outcome = 'cancelled' and given.note = 'contact_removed' as erased
    ), moved as (
        insert into notify.history (id, batch_id, notification_id, contact_ref, subscription_id, created_at,
            expires_at, tenant_id, kind_id, channel, status, attempts, step, optional, maybe_duplicate, attempt_key,
            urgent, address, key, field_values, tries, reason, provider_id)
        select id, batch_id, notification_id, contact_ref, subscription_id, created_at,
            expires_at, tenant_id, kind_id, channel, outcome, attempts + (outcome = 'sent')::integer, step, optional,
            maybe_duplicate, attempt_key, urgent,
            case when not erased then address end,
            case when not erased then key end,
            case when outcome = 'failed' then field_values end,
            case when not erased then tries end,
            case when outcome <> 'sent' then note end,
            case when outcome = 'sent' then nullif(note, '') end
        from gone
    )
    -- A fallback that never had its turn passes none on.
    select array_agg((contact_ref, origin, channel, case when deferred then 0 else step end, outcome)::notify.ended) into result
    from gone where notification_id is not null or step > 0;
    return result;
end $$;

-- Ends rows that all have the same reason.
create or replace function notify._end_deliveries(ids bigint[], outcome notify.final_status, reason text)
returns notify.ended[] language plpgsql as $$
begin
    if coalesce(cardinality(ids), 0) = 0 then
        return null;
    end if;
    return notify._move_to_history(ids, outcome, array_fill(reason, array[cardinality(ids)]));
end $$;

-- Ends those of these unrouted rows whose obstacle is for good, and returns how many.
create or replace function notify._end_obstructed(ids bigint[], obstacles text[]) returns integer
language plpgsql as $$
declare
    stopped record;
    ended integer := 0;
begin
    for stopped in
        select d.obstacle, c.next, array_agg(d.id) as ids
        from unnest(ids, obstacles) d (id, obstacle), notify._consequence(d.obstacle, d.id) c where c.next <> 'pending' group by 1, 2
    loop
        perform notify._erase_content(notify._end_deliveries(stopped.ids, stopped.next::notify.final_status, stopped.obstacle));
        ended := ended + cardinality(stopped.ids);
    end loop;
    return ended;
end $$;

-- Erases the text of notifications that no delivery can need. A failed one can, if it may be retried.
-- Nothing comes back for a row that is passed over, so this waits for one that is being sealed.
create or replace function notify._erase_content(ended notify.ended[]) returns void
language plpgsql as $$
begin
    -- A provider that takes idempotency keys may report that a mail failed after it accepted it.
    -- Attachments do not wait for that: an hour of them can be gigabytes.
    insert into notify.recent_content
    select distinct e.origin, e.contact_ref, now() + interval '1 hour' from unnest(ended) e
    where e.origin > 0 and e.status = 'sent' and exists (
        select from notify.history h where h.contact_ref = e.contact_ref and h.origin = e.origin and h.attempt_key is not null
            and h.channel = 'email' offset 0)
        and not exists (select from notify.content c where c.id = e.origin and c.has_files offset 0)
    on conflict do nothing;
    delete from notify.content where not keep and id = any (array(
        select e.origin from unnest(ended) e
        where e.origin > 0
            and not exists (select from notify.recent_content r where r.id = e.origin offset 0)
            and not exists (select from notify.queue q where q.contact_ref = e.contact_ref and q.origin = e.origin offset 0)
            and not exists (select from notify.history h
                where h.contact_ref = e.contact_ref and h.origin = e.origin and h.status = 'failed'
                    and not exists (select from notify._reached_otherwise(h.contact_ref, h.origin, h.channel, h.step)) offset 0)));
end $$;

-- Erases the text of notifications whose provider has had its time to report a failure, and returns how many.
create or replace function notify._erase_recent_content(most integer) returns integer
language plpgsql as $$
declare
    ended notify.ended[];
begin
    with gone as (
        delete from notify.recent_content
        where id = any (array(select id from notify.recent_content where until <= now() limit most for update skip locked))
        returning (contact_ref, id, null, null, null)::notify.ended as e
    )
    select array_agg(e) into ended from gone;
    perform notify._erase_content(ended);
    return coalesce(cardinality(ended), 0);
end $$;

-- Two runs that end a person's last two deliveries at once would each see the other's still
-- queued. Under this lock, the later one sees both gone.
create or replace function notify._lock_chains() returns void
language sql as $$
    select pg_advisory_xact_lock(hashtext('notify'), hashtext('chains'))
$$;

-- The fallbacks whose turn comes after these steps: the chain's next step that is still queued, unless that has had its turn.
create or replace function notify._next_fallbacks(steps notify.ended[]) returns table (id bigint, after notify.ended)
language sql stable as $$
    select f.id, e from unnest(steps) e, lateral (
        select q.id, q.deferred from notify.queue q
        where q.contact_ref = e.contact_ref and q.origin = e.origin and q.step > e.step
        order by q.step fetch first row with ties) f
    where e.step > 0 and f.deferred
$$;

-- A step that is being retried gives its fallback a time, so that it cannot hold the chain up for long.
create or replace function notify._start_fallback_clocks(tried notify.ended[]) returns void
language sql as $$
    update notify.queue set due_at = now() + interval '5 minutes'
    where id = any (array(
        select q.id from notify.queue q
        where q.id = any (array(select id from notify._next_fallbacks(tried))) and q.due_at = 'infinity' for update skip locked))
$$;

-- Applications must not call this: it takes a lock that drains wait for.
create or replace function notify._follow_up(ended notify.ended[]) returns void
language plpgsql as $$
declare
    unfinished notify.ended[];
begin
    if ended is null then
        return;
    end if;
    select array_agg(e) into unfinished from unnest(ended) e
    where exists (select from notify.queue q where q.contact_ref = e.contact_ref and q.origin = e.origin offset 0);

    if unfinished is not null then
        perform notify._lock_chains();

        perform notify._end_deliveries(array(
            select distinct w.id from unnest(unfinished) e, lateral (
                select w.id from notify._work w
                where w.contact_ref = e.contact_ref and w.origin = e.origin and w.step > 0 and w.channel <> e.channel
                    and not w.claimed and w.attempt_key is null
                for update skip locked) w
            where e.status = 'sent' and e.step > 0), 'skipped', 'fallback_not_needed');

        update notify.queue set due_at = now() where id = any (array(
            select f.id from notify._next_fallbacks(unfinished) f
            where not exists (select from notify.queue s
                where s.contact_ref = (f.after).contact_ref and s.origin = (f.after).origin and s.step = (f.after).step offset 0)));
    end if;
    perform notify._erase_content(ended);
end $$;

-- When a channel is unavailable, the fallbacks of all its due work start their five minutes.
create or replace function notify._start_channel_fallbacks(unavailable notify.channel) returns void
language sql set jit = off as $$
    select notify._start_fallback_clocks(array(
        select distinct (s.contact_ref, s.origin, s.channel, s.step, null)::notify.ended
        from notify.queue f, lateral (
            select * from notify._work s
            where s.contact_ref = f.contact_ref and s.origin = f.origin and s.channel = unavailable and s.due_at <= now()
                and coalesce(s.obstacle, '') not in ('paused', 'quiet_hours')
                and (s.channel <> 'email' or s.urgent or s.tenant_id <> all (array(select id from notify._held_tenants)))
            offset 0) s
        where not f.ready and f.due_at = 'infinity' and f.channel <> unavailable))
$$;
