-- Pruning the history, in steps small enough to run beside drains.

create or replace function notify._is_prunable(person bigint, notification bigint, cutoff timestamptz)
returns table (whole boolean) language sql stable as $$
    select not exists (select from notify._queued_for(person, notification)) and not exists (
        select from notify._finished_for(person, notification) h, notify._in_unsent_digest(row(h.*)) item
        where h.finished_at >= cutoff or item.is_waiting)
$$;

-- Deletes finished notifications among the next rows of the history, each with all its deliveries.
create or replace function notify._prune_notifications(
    cutoff timestamptz, after_id bigint, most integer, out last_id bigint, out deleted bigint)
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    old notify.history[];
    ids bigint[];
begin
    select max(id), array_agg(row(h.*)::notify.history) filter (where notification_id = id and finished_at < cutoff) into last_id, old
    from (select * from notify.history where id > after_id order by id limit most) h;
    old := array(select h from unnest(old) h, notify._is_prunable(h.contact_ref, h.origin, cutoff) p where p.whole);

    -- A cancel frees a key, although a drain may have been sending its mail. Only the history says so, and it is about to go.
    update notify.dedupe d set cancelled = false
    from unnest(old) h left join lateral notify._contact(h.contact_ref) c on true,
        notify._key_hash(h.tenant_id, h.kind_id, c.id, notify._bare_address(h.contact_ref, h.address), h.key) hash
    where h.key is not null and d.digest between hash and hash and d.cancelled and d.notification_id = h.id
        and (select has_left from notify._progress(h.contact_ref, h.id));

    with gone as (
        delete from notify.history where id = any (array(select d.id from unnest(old) h, notify._finished_for(h.contact_ref, h.origin) d))
        returning id
    )
    select count(*), array_agg(id) into deleted, ids from gone;
    -- A retry that won the race for the first delivery keeps the text.
    perform notify._delete_content(ids);
end $$;

-- Deletes some deliveries of a batch that finished before the cutoff. The batch loses its content
-- first, which hides it. One with a key stays as a stub, so that its pipeline never sends it again.
create or replace function notify._prune_batch(this_batch bigint, cutoff timestamptz, most integer) returns bigint
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    deleted bigint;
begin
    perform from notify.batch where id = this_batch and finished_at < cutoff for update;
    if not found then
        return 0;
    end if;
    update notify.batch set spec = null, subject = '', last_error = null where id = this_batch and spec is not null;
    perform notify._delete_content(array[-this_batch]);
    delete from notify.history where ctid = any (array(select ctid from notify.history where batch_id = this_batch limit most));
    get diagnostics deleted = row_count;
    delete from notify.batch where id = this_batch and deleted < most and key is null;
    return deleted;
end $$;
