-- The check before sending, which covers all that may have changed since a delivery was queued.
--
-- A delivery's state says whether a run may take it. An obstacle says why one that a run has taken may not be sent.

-- The obstacle in a delivery's way, or null if it may be sent. The contact comes along, since a claim needs it too.
-- The planner inlines this, and drops the tests that cannot apply to a recipient from a page.
create or replace function notify._obstacle(q notify.queue)
returns table (obstacle text, contact_id text, contact_tenant_id integer, locale text) language sql stable as $$
    select case
        when q.cancel_requested then 'cancelled'
        when exists (select from notify.departure)
            and exists (select from notify.departure d where d.contact_ref = q.contact_ref and d.origin = q.origin offset 0) then 'contact_removed'
        when q.notification_id is not null and exists (select from notify.cancellation)
            and exists (select from notify._cancellations(q.notification_id)) then 'cancelled'
        when q.batch_id = any (array(select id from notify._cancelled_batches)) then 'batch_cancelled'
        when q.contact_ref <> 0 and c.ref is null then 'contact_removed'
        when q.contact_ref = 0 and q.batch_id is null and removed.is_erased then 'contact_removed'
        when q.expires_at <= now() then 'expired'
        when q.notification_id is not null and q.attempt_key is null and items.has_cancelled then 'item_cancelled'
        when q.batch_id = any (array(select id from notify.batch where finished_at is null and state = 'paused')) then 'paused'
        when q.tenant_id = any (array(select id from notify.tenant where paused)) then 'paused'
        when state.is_withheld then 'paused'
        when q.step > 0 and exists (select from notify._reached_otherwise(q.contact_ref, q.origin, q.channel, q.step))
            then 'fallback_not_needed'
        when quiet.until is not null then 'quiet_hours'
        -- The tests below are about a destination, which an unrouted delivery has yet to get.
        when q.awaits = 'route' then null
        when q.optional and q.kind_id is not null and q.channel <> all (chain.channels) then 'preference_off'
        -- notify._readdress leaves the reason why it found no destination. An erased address has none.
        when q.address is null then case when q.reason in ('duplicate_address', 'no_subscription') then q.reason else 'no_address' end
        when q.channel = 'email' and q.batch_id is not null and q.address is distinct from c.email then 'moved'
        when q.channel = 'email' then mail.reason
        when q.subscription_id is not null and not exists (select from notify._live_subscription(q.subscription_id))
            then 'subscription_retired'
    end, c.id, c.tenant_id, left(c.attributes ->> 'locale', 40)
    from (select) one left join lateral notify._contact(q.contact_ref) c on true,
        notify._state(q) state,
        notify._bare_address_erased(q.id, q.tenant_id, q.address) removed,
        notify._cancelled_items(q.notification_id) items,
        notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id, q.urgent) quiet,
        notify._chain(q.contact_ref, q.kind_id, array[q.channel]) chain,
        notify._email_block(q.tenant_id, row(c.*), q.address, q.kind_id, q.optional) mail
$$;

-- What an obstacle makes of a delivery. It stays in its lane, ends with a status, or goes back to be promoted,
-- which finds its new time, its new address or its digest's remaining items.
create or replace function notify._consequence(obstacle text) returns text
language sql immutable as $$
    select case
        when obstacle = 'paused' then 'stay'
        when obstacle in ('quiet_hours', 'moved', 'item_cancelled') then 'promote_again'
        when obstacle in ('cancelled', 'batch_cancelled', 'contact_removed') then 'cancelled'
        when obstacle is not null then 'skipped'
    end
$$;

-- The check, for some rows of the queue.
create or replace function notify._obstacles(ids bigint[]) returns table (id bigint, state text, obstacle text)
language sql stable as $$
    select q.id, s.state, c.obstacle
    from notify.queue q, notify._state(row(q.*)) s, notify._obstacle(row(q.*)) c
    where q.id = any (ids) offset 0
$$;

-- Mail to a bare address goes with a removed contact who had that address, unless another contact has it too.
create or replace function notify._bare_address_erased(delivery bigint, tenant integer, email text) returns table (is_erased boolean)
language sql stable as $$
    select exists (
        select from (select * from notify.erasure where address = email offset 0) e
        where (e.tenant_id = tenant or e.tenant_id = notify._shared_tenant()) and delivery <= e.last_id
            and not exists (select from notify.contact c where c.tenant_id = e.tenant_id and c.email = e.address offset 0))
$$;

-- Whether a notification is a digest that lists an item which has been cancelled.
create or replace function notify._cancelled_items(notification bigint) returns table (has_cancelled boolean)
language sql stable as $$
    select exists (select from notify.cancellation) and exists (
        select from notify._content(notification) d, unnest(d.items) item, notify._cancellations(item))
$$;
