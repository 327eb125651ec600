-- The tidying that goes on beside sending.

-- Ends some of the cancelled work that no run holds, and tidies up. Returns whether more may be left.
create or replace function notify._sweep(most integer) returns boolean
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    ids bigint[];
    swept integer := notify._apply_cancellations(most);
begin
    if exists (select from notify.queue where cancel_requested) then
        -- Before any row: a drain that holds this lock may be waiting for one of them.
        perform notify._lock_chains();
        ids := array(
            select id from notify._work where cancel_requested and not claimed and attempt_key is null limit most for update skip locked);
        perform notify._follow_up(notify._end_deliveries(ids, 'cancelled', 'cancelled'));
        swept := swept + cardinality(ids);
    end if;

    if exists (select from notify.batch where finished_at is null and state = 'cancelled') then
        ids := array(
            select w.id from notify.batch b, notify._batch_queue(b.id) q, lateral (
                select w.id from notify._work w where w.id = q.id and not w.claimed and w.attempt_key is null for update skip locked) w
            where b.finished_at is null and b.state = 'cancelled' limit most);
        perform notify._end_deliveries(ids, 'cancelled', 'batch_cancelled');
        swept := swept + cardinality(ids) + notify._cancel_pages(most);
    end if;

    delete from notify.subscription where id = any (array(
        select id from notify.subscription where expires_at <= now() and expires_at < 'infinity' limit most for update skip locked));
    swept := swept + notify._erase_recent_content(most);
    perform notify._check_brake(b.id) from notify.batch b
    where b.finished_at is null and b.state = 'active' and b.starts_at <= now()
        and exists (select from notify.suppression s where s.batch_id = b.id offset 0);
    perform notify._end_canaries();
    perform notify._close_batches();
    perform notify._add_up_tally();
    return swept >= most;
end $$;

create or replace function notify._any_in_clear() returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from notify.content where key_id is null) or exists (select from notify.subscription where key_id is null);
end $$;
