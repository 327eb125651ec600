-- Pruning the history, in steps small enough to run beside drains.

create or replace function notify._is_prunable(person bigint, notification bigint, cutoff timestamptz)
returns table (whole boolean) language sql stable as $$
    select not exists (select from notify.queue q where q.contact_ref = person and q.origin = notification offset 0)
        and not exists (select from notify.history h
            where h.contact_ref = person and h.origin = notification
                and (h.finished_at >= cutoff or h.digest_id is not null and (select is_listed from notify._unsent_digest_of(h))) offset 0)
$$;

-- Deletes finished notifications among the next rows of the history, each with all its deliveries.
create or replace function notify._prune_notifications(
    cutoff timestamptz, after_id bigint, most integer, out last_id bigint, out deleted bigint)
language plpgsql set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off as $$
begin
    with page as (
        select id, contact_ref, origin, notification_id, finished_at from notify.history where id > after_id order by id limit most
    ), whole as (
        select contact_ref, origin from page p, notify._is_prunable(p.contact_ref, p.origin, cutoff) i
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
create or replace function notify._prune_batch(this_batch bigint, cutoff timestamptz, most integer) returns bigint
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
