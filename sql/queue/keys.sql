-- Keys, which make a call safe to repeat.

create or replace function notify._short_hash(value text) returns uuid
language sql stable as $$
    select encode(substr(sha256(convert_to(value, 'UTF8')), 1, 16), 'hex')::uuid
$$;

create or replace function notify._key_hash(tenant integer, kind integer, contact text, email text, key text) returns uuid
language sql stable as $$
    select notify._short_hash(json_build_array(tenant, kind, contact, email, key)::text)
$$;

-- How far a notification has come, or the digest that carries it. What may have left counts as having left.
-- Nothing is known of one that was pruned.
create or replace function notify._progress(person bigint, notification bigint)
returns table (is_known boolean, is_queued boolean, has_failed boolean, has_left boolean) language sql stable as $$
    select queued.count + finished.count > 0, queued.is_queued, finished.has_failed, queued.has_left or finished.has_left
    from (select coalesce((select h.digest_id from notify._finished(notification) h), notification) as id offset 0) message,
    lateral (
        select count(*), bool_or(not q.cancel_requested) is true as is_queued,
            bool_or(q.maybe_duplicate or q.attempt_key is not null) is true as has_left
        from notify._queued_for(person, message.id) q) queued,
    lateral (
        select count(*), bool_or(h.status = 'failed') is true as has_failed,
            bool_or(h.maybe_duplicate or h.status = 'sent') is true as has_left
        from notify._finished_for(person, message.id) h) finished
$$;

-- Gives a key that was seen before to a new notification, if it is free or the call replaces. call is
-- null if it does not. Returns the notification that the key now stands for.
create or replace function notify._reuse_key(hash uuid, person bigint, successor bigint, call uuid) returns bigint
language plpgsql as $$
declare
    earlier notify.dedupe;
    is_free boolean;
begin
    select * into earlier from notify.dedupe where digest = hash;
    if call is null and not earlier.cancelled then
        return earlier.notification_id;
    end if;
    select * into earlier from notify.dedupe where digest = hash for update;
    -- A drain may have sent it while the cancel's transaction was open.
    is_free := earlier.cancelled and not (select has_left from notify._progress(person, earlier.notification_id));
    if not is_free and (call is null or call = earlier.call_hash) then
        return earlier.notification_id;
    end if;
    insert into notify.cancellation select earlier.notification_id, person where not earlier.cancelled;
    update notify.dedupe set notification_id = successor, cancelled = false, call_hash = call where digest = hash;
    return successor;
end $$;

-- The hashes under which a key may have been used. With a contact, other people's use of it costs nothing.
create or replace function notify._key_uses(tenant integer, wanted text, kind integer, contact text)
returns table (hash uuid, contact_ref bigint) language sql stable as $$
    select notify._key_hash(tenant, k.id, contact, null, wanted), c.ref
    from notify.contact c, (select id from notify.kind union all select null) k
    where c.tenant_id = notify._home(tenant) and c.id = contact and (kind is null or k.id = kind)
    union
    select notify._key_hash(tenant, d.kind_id, (select c.id from notify.contact c where c.ref = d.contact_ref),
        case when d.contact_ref = 0 then d.address end, wanted), d.contact_ref
    from (
        select tenant_id, kind_id, contact_ref, address from notify.queue where key = wanted
        union all
        select tenant_id, kind_id, contact_ref, address from notify.history where key = wanted) d
    where contact is null and d.tenant_id = tenant and (kind is null or d.kind_id = kind)
$$;
