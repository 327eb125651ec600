-- Cancelling. Whoever cancels only leaves a mark, so that they wait for no drain and hold none up:
--
--   * notify.cancel and `replace` add a row to notify.cancellation.
--   * notify.cancel_batch adds one to notify.batch_cancellation, and `batch cancel` sets the batch's state.
--   * `delivery cancel` sets cancel_requested on the deliveries.
--
-- The check before sending heeds each mark at once, and the sweep ends the marked deliveries that no run holds.

-- Takes back the unsent notifications under a key, and returns how many. It frees the key of those of which nothing has left.
create or replace function notify._cancel_by_key(tenant integer, key text, kind integer, contact text) returns integer
language plpgsql as $$
declare
    use record;
    earlier notify.dedupe;
    progress record;
    unsent integer := 0;
begin
    -- The key's own row puts calls for the same key in order.
    for use in select * from notify._key_uses(tenant, key, kind, contact) order by hash loop
        select * into earlier from notify.dedupe d where d.digest = use.hash for update;
        continue when not found or earlier.cancelled or exists (select from notify._cancellations(earlier.notification_id));
        select * into progress from notify._progress(use.contact_ref, earlier.notification_id);
        if progress.is_queued or progress.has_failed then
            insert into notify.cancellation values (earlier.notification_id, use.contact_ref);
        end if;
        if progress.is_known and not progress.has_left then
            update notify.dedupe d set cancelled = true where d.digest = use.hash;
        end if;
        unsent := unsent + progress.is_queued::integer;
    end loop;
    return unsent;
end $$;

-- Marks deliveries for an operator. Rows that are locked are returned for another try, since waiting could deadlock a drain.
create or replace function notify._request_cancel(ids bigint[], out marked bigint, out locked bigint[])
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    perform notify._take_out_of_pages(ids, '{}');
    update notify.queue set cancel_requested = true
    where id = any (array(select id from notify.queue where id = any (ids) and not cancel_requested for update skip locked));
    get diagnostics marked = row_count;
    locked := array(select id from notify.queue where id = any (ids) and not cancel_requested);
end $$;

-- Some of the marked deliveries that no run holds.
create or replace function notify._next_cancelled(most integer) returns bigint[]
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    perform notify._recover_runs();
    return array(
        select q.id from (
            select * from notify.queue where cancel_requested
            union all
            select q.* from notify.cancellation c, notify._queued_for(c.contact_ref, c.notification_id) q
            union all
            select q.* from notify._cancelled_batches b, notify._batch_queue(b.id) q) q,
        notify._state(row(q.*)) s
        where s.next_step <> 'record' limit most);
end $$;

-- Ends those of these deliveries that are cancelled, and returns how many.
create or replace function notify._finish_cancelled(ids bigint[]) returns integer
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    obstacles text[];
begin
    if ids = '{}' then
        return 0;
    end if;
    perform notify._lock_chains();
    ids := notify._lock_idle(ids);
    select array_agg(id), array_agg(obstacle) into ids, obstacles
    from notify._obstacles(ids) where notify._consequence(obstacle) = 'cancelled';
    perform notify._follow_up(notify._finish_obstructed(ids, obstacles));
    return coalesce(cardinality(ids), 0);
end $$;

-- Applies some cancellations to what has left the queue already, and forgets those with nothing more to do. Returns how many that was.
create or replace function notify._settle_cancellations(most integer) returns integer
language plpgsql as $$
declare
    pending constant notify.cancellation[] := array(select c from notify.cancellation c order by c.notification_id limit most);
    failed bigint[];
    settled integer;
begin
    if pending = '{}' then
        return 0;
    end if;
    failed := array(select h.id from unnest(pending) c, notify._finished_for(c.contact_ref, c.notification_id) h where h.status = 'failed');
    update notify.history set withdrawn = true
    where id = any (array(select id from notify.history where id = any (failed) and not withdrawn for update skip locked));
    perform notify._drop_cancelled_items(array(select notification_id from unnest(pending)));

    delete from notify.cancellation where notification_id = any (array(
        select c.notification_id from unnest(pending) c
        where not exists (select from notify._queued_for(c.contact_ref, c.notification_id)) and not exists (
            select from notify._finished_for(c.contact_ref, c.notification_id) h, notify._in_unsent_digest(row(h.*)) item
            where h.status = 'failed' and not h.withdrawn or item.is_waiting)));
    get diagnostics settled = row_count;
    return settled;
end $$;
