-- Cancelling.

-- Ends the deliveries of some cancelled notifications, and returns for how many that is done.
-- Those that a run holds are left to it, and their cancellation to a later sweep.
create or replace function notify._apply_cancellations(most integer) returns integer
language plpgsql as $$
declare
    pending constant notify.cancellation[] := array(select c from notify.cancellation c order by c.notification_id limit most);
    done integer;
begin
    if pending = '{}' then
        return 0;
    end if;
    -- Before any row: a drain that holds this lock may be waiting for one of them.
    perform notify._lock_chains();
    perform notify._follow_up(notify._end_deliveries(array(
        select distinct w.id from unnest(pending) c, lateral (
            select w.id from notify._work w
            where w.contact_ref = c.contact_ref and w.origin = c.notification_id and not w.claimed and w.attempt_key is null
            for update skip locked) w), 'cancelled', 'cancelled'));
    update notify.history set withdrawn = true where id = any (array(
        select h.id from unnest(pending) c, lateral (
            select id from notify.history
            where contact_ref = c.contact_ref and origin = c.notification_id and status = 'failed' for update skip locked) h));
    perform notify._drop_cancelled_items(array(select notification_id from unnest(pending)));

    delete from notify.cancellation c
    where c.notification_id = any (array(select notification_id from unnest(pending)))
        and not exists (select from notify.queue q where q.contact_ref = c.contact_ref and q.origin = c.notification_id offset 0)
        and not exists (
            select from notify.history h
            where h.contact_ref = c.contact_ref and h.origin = c.notification_id
                and (h.status = 'failed' and not h.withdrawn or (select is_listed from notify._unsent_digest_of(h))) offset 0);
    get diagnostics done = row_count;
    return done;
end $$;

-- The fallbacks that cancelling these deliveries would release.
create or replace function notify._fallbacks_of(ids bigint[]) returns bigint[]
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

-- Marks deliveries for cancelling. A running drain drops those that it holds, and notify._sweep ends
-- them. Rows that are locked are returned for another try: waiting for them could deadlock a drain.
create or replace function notify._request_cancel(ids bigint[], out marked bigint, out locked bigint[])
language plpgsql as $$
begin
    perform notify._take_out_of_pages(ids, '{}');
    update notify.queue set cancel_requested = true
    where id = any (array(select id from notify.queue where id = any (ids) and not cancel_requested for update skip locked));
    get diagnostics marked = row_count;
    locked := array(select id from notify.queue where id = any (ids) and not cancel_requested);
end $$;
