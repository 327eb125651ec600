-- The check before sending.

-- Why a destination that was chosen earlier is of no use now, or null.
create or replace function notify._destination_lost(q notify.queue) returns table (reason text)
language sql stable as $$
    select case
        when q.channel = 'email' and q.batch_id is not null and not exists (
            select from notify.contact c where c.ref = q.contact_ref and c.email = q.address offset 0)
            then 'moved'
        when q.channel = 'email' then coalesce(
            (select reason from notify._consent_block(q.tenant_id, q.address, q.kind_id, q.optional)),
            -- A batch to all tenants also heeds an opt-out from the contact's own.
            (select home.reason from notify.contact c, notify._consent_block(c.tenant_id, q.address, q.kind_id, q.optional) home
            where q.batch_id is not null and c.ref = q.contact_ref and c.tenant_id <> q.tenant_id))
        when q.subscription_id is not null and not exists (
            select from notify.subscription s where s.id = q.subscription_id and s.expires_at > now() offset 0)
            then 'subscription_retired'
    end
$$;

-- What applications' cancellations mean for a notification, which may be a digest.
create or replace function notify._cancellation_obstacle(notification bigint, is_in_attempt boolean) returns text
language plpgsql stable as $$
begin
    if exists (select from notify.cancellation where notification_id = notification) then
        return 'cancelled';
    end if;
    return (
        select 'item_cancelled' from notify.content d, notify.cancellation c
        where not is_in_attempt and d.id = notification and d.items is not null and c.notification_id = any (d.items) limit 1);
end $$;

-- What an obstacle makes of a delivery. One that is pending with a time goes back to the release
-- stage until then. An obstacle that is not listed here is an error, never a guess.
create or replace function notify._consequence(obstacle text, delivery bigint, out next text, out not_before timestamptz)
language plpgsql stable strict as $$
begin
    case obstacle
        when 'paused' then
            next := 'pending';
        when 'moved', 'item_cancelled' then
            next := 'pending';
            not_before := now();
        when 'quiet_hours' then
            next := 'pending';
            not_before := (select notify._quiet_until(q.kind_id, q.contact_ref, q.tenant_id) from notify.queue q where q.id = delivery);
        when 'cancelled', 'batch_cancelled', 'contact_removed' then
            next := 'cancelled';
        when 'expired', 'fallback_not_needed', 'preference_off', 'suppressed', 'unsubscribed',
            'no_address', 'duplicate_address', 'no_subscription', 'subscription_retired' then
            next := 'skipped';
    end case;
end $$;
