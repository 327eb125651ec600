-- Retrying, cancelling and pruning, in steps small enough to run beside drains.

-- Puts failed deliveries back in the queue, for today's destination, and returns how many. Those of a cancelled
-- batch or a removed contact stay failed, as do those for which another channel of the chain has taken over.
create or replace function notify.revive(ids bigint[]) returns bigint
language plpgsql as $$
declare
    revived bigint;
begin
    perform from notify.batch where id in (select batch_id from notify.history where id = any (ids)) order by id for update;
    with failed as (
        delete from notify.history h
        where h.id = any (ids) and h.status = 'failed' and h.address is not null and not h.withdrawn
            and (h.batch_id is null or exists (
                select from notify.batch b where b.id = h.batch_id and b.state <> 'cancelled' and b.spec is not null))
            and not exists (select from notify.reached_otherwise(h.contact_ref, h.origin, h.channel, h.step))
            and not (h.step > 0 and exists (select from notify.queue f
                where f.contact_ref = h.contact_ref and f.origin = h.origin and f.step > h.step and not (f.deferred and f.due_at > now())))
        returning h.*
    ), queued as (
        insert into notify.queue (id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, due_at, deferred, ready)
        select id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, now(), false, true
        from failed
    ), reopened as (
        update notify.batch set finished_at = null, final_counts = null where id in (select batch_id from failed)
    )
    select count(*) into revived from failed;

    -- A chain starts again from its first step, or two of its channels could succeed at once.
    update notify.queue f set deferred = true, ready = false, due_at = 'infinity'
    where f.id = any (ids) and f.step > 1 and f.run_id = 0 and f.attempts = 0 and exists (
        select from notify.queue s
        where s.contact_ref = f.contact_ref and s.origin = f.origin and s.step between 1 and f.step - 1 and s.id = any (ids));
    perform notify.readdress(array(select id from notify.queue where id = any (ids) and run_id = 0 and attempts = 0));
    return revived;
end $$;

-- The fallbacks that cancelling these deliveries would release.
create or replace function notify.fallbacks_of(ids bigint[]) returns bigint[]
language sql stable set jit = off as $$
    select array(
        select f.id
        from (
            select contact_ref, origin, count(*) as chosen from unnest(ids) given (id) join notify.queue using (id)
            where step > 0 and not deferred and not cancel_requested group by 1, 2) c
        join notify.queue f using (contact_ref, origin)
        where f.deferred and c.chosen = (
            select count(*) from notify.queue s
            where s.contact_ref = c.contact_ref and s.origin = c.origin and s.step > 0 and not s.deferred and not s.cancel_requested))
$$;

-- Marks deliveries for cancelling. A running drain drops those that it holds, and notify.sweep ends
-- them. Rows that are locked are returned for another try: waiting for them could deadlock a drain.
create or replace function notify.request_cancel(ids bigint[], out marked bigint, out locked bigint[])
language plpgsql as $$
begin
    perform notify.take_out_of_pages(ids, '{}');
    update notify.queue set cancel_requested = true
    where id = any (array(select id from notify.queue where id = any (ids) and not cancel_requested for update skip locked));
    get diagnostics marked = row_count;
    locked := array(select id from notify.queue where id = any (ids) and not cancel_requested);
end $$;

-- Ends some of the cancelled work that no run holds, and tidies up. Returns whether more may be left.
create or replace function notify.sweep(most integer) returns boolean
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    ids bigint[];
    swept integer := notify.apply_cancellations(most);
begin
    if exists (select from notify.queue where cancel_requested) then
        -- Before any row: a drain that holds this lock may be waiting for one of them.
        perform notify.lock_chains();
        ids := array(
            select id from notify.work where cancel_requested and not claimed and attempt_key is null limit most for update skip locked);
        perform notify.follow_up(notify.end_deliveries(ids, 'cancelled', 'cancelled'));
        swept := swept + cardinality(ids);
    end if;

    if exists (select from notify.batch where finished_at is null and state = 'cancelled') then
        ids := array(
            select w.id from notify.batch b, notify.batch_queue(b.id) q, lateral (
                select w.id from notify.work w where w.id = q.id and not w.claimed and w.attempt_key is null for update skip locked) w
            where b.finished_at is null and b.state = 'cancelled' limit most);
        perform notify.end_deliveries(ids, 'cancelled', 'batch_cancelled');
        swept := swept + cardinality(ids) + notify.cancel_pages(most);
    end if;

    delete from notify.subscription where id = any (array(
        select id from notify.subscription where expires_at <= now() and expires_at < 'infinity' limit most for update skip locked));
    swept := swept + notify.erase_recent_content(most);
    perform notify.check_brake(b.id) from notify.batch b
    where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
        and exists (select from notify.suppression s where s.batch_id = b.id offset 0);
    perform notify.end_canaries();
    perform notify.close_batches();
    perform notify.add_up_tally();
    return swept >= most;
end $$;

create or replace function notify.is_prunable(person bigint, notification bigint, cutoff timestamptz)
returns table (whole boolean) language sql stable as $$
    select not exists (select from notify.queue q where q.contact_ref = person and q.origin = notification offset 0)
        and not exists (select from notify.history h
            where h.contact_ref = person and h.origin = notification
                and (h.finished_at >= cutoff or h.digest_id is not null and (select is_listed from notify.unsent_digest_of(h))) offset 0)
$$;

-- Deletes finished notifications among the next rows of the history, each with all its deliveries.
create or replace function notify.prune_notifications(
    cutoff timestamptz, after_id bigint, most integer, out last_id bigint, out deleted bigint)
language plpgsql set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off as $$
begin
    with page as (
        select id, contact_ref, origin, notification_id, finished_at from notify.history where id > after_id order by id limit most
    ), whole as (
        select contact_ref, origin from page p, notify.is_prunable(p.contact_ref, p.origin, cutoff) i
        where notification_id = id and finished_at < cutoff and i.whole
    ), gone as (
        delete from notify.history h using whole w where h.contact_ref = w.contact_ref and h.origin = w.origin returning h.id
    ), erased as (
        -- A retry that won the race for the first delivery keeps the text.
        delete from notify.content where id in (select id from gone)
    )
    select (select max(id) from page), (select count(*) from gone) into last_id, deleted;
end $$;

-- Deletes some deliveries of a batch that finished before the cutoff. The batch loses its content
-- first, which hides it. One with a key stays as a stub, so that its pipeline never sends it again.
create or replace function notify.prune_batch(this_batch bigint, cutoff timestamptz, most integer) returns bigint
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    deleted bigint;
begin
    perform from notify.batch where id = this_batch and finished_at < cutoff for update;
    if not found then
        return 0;
    end if;
    update notify.batch set spec = null, subject = '', last_error = null where id = this_batch and spec is not null;
    delete from notify.content where id = -this_batch;
    delete from notify.history where ctid = any (array(select ctid from notify.history where batch_id = this_batch limit most));
    get diagnostics deleted = row_count;
    delete from notify.batch where id = this_batch and deleted < most and key is null;
    return deleted;
end $$;

create or replace function notify.any_in_clear() returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from notify.content where key_id is null) or exists (select from notify.subscription where key_id is null);
end $$;
