-- How long a notification's text is kept, and in what form. Only drains and operators change it once it is stored.

-- Erases the text of these notifications, unless a delivery is still queued or has failed and may be retried.
-- A provider that takes idempotency keys may report within an hour that an accepted mail failed, so its text waits
-- for that. Attachments do not, since an hour of them can be gigabytes.
create or replace function notify._erase_content(ended notify.ended[], may_be_queued boolean default true) returns void
language plpgsql as $$
declare
    grace constant interval := '1 hour';
    unneeded bigint[];
    recent notify.ended[];
begin
    select array_agg(e.origin) filter (where not h.is_recent), array_agg(e) filter (where h.is_recent) into unneeded, recent
    from unnest(ended) e, lateral (
        select bool_or(h.status = 'failed' and not exists (
                select from notify._reached_otherwise(h.contact_ref, h.origin, h.channel, h.step))) is true as may_be_retried,
            bool_or(h.status = 'sent' and h.attempt_key is not null and h.finished_at > now() - grace) is true as is_recent
        from notify._finished_for(e.contact_ref, e.origin) h) h
    where e.origin > 0 and not h.may_be_retried
        and not (may_be_queued and exists (select from notify._queued_for(e.contact_ref, e.origin)));

    if unneeded is not null then
        delete from notify.content where id = any (unneeded) and not keep;
    end if;
    if recent is not null then
        delete from notify.content where id = any (array(select origin from unnest(recent))) and has_files and not keep;
        insert into notify.content_expiry (until, notifications) values (now() + grace, recent);
    end if;
end $$;

-- Erases about this many texts whose provider has had its time to report a failure, and returns how many it looked at.
create or replace function notify._erase_expired_content(most integer) returns integer
language plpgsql as $$
declare
    due record;
    expired notify.ended[] := '{}';
begin
    for due in select ctid, notifications from notify.content_expiry where until <= now() order by until for update skip locked loop
        delete from notify.content_expiry where ctid = due.ctid;
        expired := expired || due.notifications;
        exit when cardinality(expired) >= most;
    end loop;
    if expired <> '{}' then
        perform notify._erase_content(expired);
    end if;
    return cardinality(expired);
end $$;

-- Deletes texts whatever may still want them, as erasure and pruning do. A batch's attachments are under minus its id.
create or replace function notify._delete_content(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from notify.content where id = any (ids);
end $$;

create or replace function notify._store_attachments(this_batch bigint, stored_format integer, files bytea, sealed_with bigint)
returns void language sql as $$
    insert into notify.content (id, format, secret, key_id) values (-this_batch, stored_format, files, sealed_with)
$$;

-- What waits to be sealed: the lowest id of a text in clear, and whether any batch's attachments or any subscription are.
--
-- While an old snapshot is open, every sent text leaves a dead entry in the index of those in clear. So this keeps a floor
-- below which it need not look. A transaction that has drawn an id holds a lock on the sequence until it ends, and once
-- those that held one at an earlier look have ended, nothing can appear any more below the id that was the last then.
create or replace function notify._in_clear(out first_text bigint, out last_id bigint, out attachments boolean, out subscriptions boolean)
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    -- Fewer dead entries than this are not worth a write.
    slack constant integer := 500;
    i record;
    holders text[];
begin
    select sealed_through, id_mark, id_holders into i from notify.installation;
    last_id := (select last_value from notify.delivery_id);
    if last_id > i.sealed_through + slack then
        holders := array(
            select virtualtransaction from pg_locks
            where relation = 'notify.delivery_id'::regclass and mode = 'RowExclusiveLock'
                and database = (select oid from pg_database where datname = current_database()));
    end if;

    first_text := (select id from notify.content where key_id is null and id > i.sealed_through order by id limit 1);
    attachments := exists (select from notify.content where key_id is null and id < 0);
    subscriptions := exists (select from notify.subscription where key_id is null);

    if holders is not null and not (holders && i.id_holders) and (first_text is null or first_text > i.sealed_through + slack) then
        update notify.installation
        set sealed_through = least(first_text - 1, case when holders = '{}' then last_id else i.id_mark end),
            id_mark = last_id, id_holders = holders;
    end if;
end $$;
