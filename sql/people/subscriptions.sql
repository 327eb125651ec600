-- Storing browsers' push subscriptions.
--
-- Drains seal and retire the rows of notify.subscription. An application that wrote to such a row would wait for
-- them, and fail under REPEATABLE READ. So it adds its change to notify.subscription_change, and the sweep applies that.
-- The view notify._subscriptions shows the result at once.

create or replace function notify._live_subscription(subscription bigint) returns table (secret bytea, key_id bigint)
language sql stable as $$
    select s.secret, s.key_id from (select * from notify._subscriptions where id = subscription offset 0) s where s.expires_at > now()
$$;

-- The CLI passes the secret already sealed. Through SQL it stays in clear until the next drain.
create or replace function notify._add_subscription(
    tenant text, contact text, subscription jsonb, new_label text, sealed bytea, sealed_with bigint)
returns bigint language plpgsql as $$
declare
    owner constant notify.contact := notify._find_contact(tenant, contact);
    browser bytea;
    expires timestamptz;
    earlier record;
    result bigint;
begin
    perform notify._require_no(coalesce(notify._subscription_problem(subscription), notify._size_problem('label', new_label, 1000)));
    browser := sha256(convert_to(subscription ->> 'endpoint', 'UTF8'));
    expires := coalesce(to_timestamp((subscription ->> 'expirationTime')::double precision / 1000), 'infinity');
    -- A lock for each browser would fill the server's lock table when a transaction moves thousands over.
    perform pg_advisory_xact_lock(hashtext('notify browser'), hashtext(subscription ->> 'endpoint') & 1023);

    -- One person may have a contact in several tenants. Anyone else loses the browser.
    perform notify._end_subscription(s.id) from notify.subscription s, notify._contact(s.contact_ref) c
    where s.endpoint_hash = browser and (c.id, c.email) is distinct from (owner.id, owner.email);

    select s.id, case when s.expires_at > now() then s.label end as label into earlier
    from notify._subscriptions s where s.endpoint_hash = browser and s.contact_ref = owner.ref;
    new_label := coalesce(new_label, earlier.label, '');
    if earlier.id is not null and sealed is null then
        insert into notify.subscription_change (subscription_id, contact_ref, endpoint_hash, label, expires_at, secret)
        values (earlier.id, owner.ref, browser, new_label, expires, convert_to(subscription::text, 'UTF8'));
        return earlier.id;
    end if;

    delete from notify.subscription_change where subscription_id = earlier.id;
    insert into notify.subscription (contact_ref, endpoint_hash, label, expires_at, secret, key_id)
    values (owner.ref, browser, new_label, expires, coalesce(sealed, convert_to(subscription::text, 'UTF8')), sealed_with)
    on conflict (endpoint_hash, contact_ref) do update
    set label = excluded.label, expires_at = excluded.expires_at, secret = excluded.secret, key_id = excluded.key_id
    returning id into result;
    return result;
end $$;

-- Returns whether the subscription was live.
create or replace function notify._end_subscription(subscription bigint) returns boolean
language plpgsql as $$
begin
    insert into notify.subscription_change (subscription_id, contact_ref, endpoint_hash, label, expires_at, secret)
    select id, contact_ref, endpoint_hash, '', '-infinity', '' from notify._subscriptions where id = subscription and expires_at > now();
    return found;
end $$;

-- Applies the changes of some subscriptions, and returns how many changes that were.
create or replace function notify._apply_subscription_changes(most integer) returns integer
language plpgsql as $$
declare
    change notify.subscription_change;
    applied integer := 0;
begin
    -- Changes must be applied in their order, so one sweep does this at a time.
    if not pg_try_advisory_xact_lock(hashtext('notify'), hashtext('subscriptions')) then
        return 0;
    end if;
    for change in select * from notify.subscription_change order by subscription_id, id limit most loop
        update notify.subscription set label = change.label, expires_at = change.expires_at, secret = change.secret, key_id = null
        where id = change.subscription_id;
        -- The row may have expired and gone while the application's transaction was open.
        if not found and change.expires_at > now() and exists (select from notify._contact(change.contact_ref)) then
            insert into notify.subscription (id, contact_ref, endpoint_hash, label, expires_at, secret) overriding system value
            values (change.subscription_id, change.contact_ref, change.endpoint_hash, change.label, change.expires_at, change.secret)
            on conflict do nothing;
        end if;
        delete from notify.subscription_change where (subscription_id, id) = (change.subscription_id, change.id);
        applied := applied + 1;
    end loop;
    return applied;
end $$;

create or replace function notify._delete_expired_subscriptions(most integer) returns void
language plpgsql as $$
begin
    delete from notify.subscription where id = any (array(
        select id from notify.subscription s
        where expires_at <= now() and expires_at < 'infinity'
            and not exists (select from notify.subscription_change c where c.subscription_id = s.id offset 0)
        limit most for update skip locked));
end $$;

-- For subscriptions that their push service no longer knows. The browser is gone for each contact who had it.
create or replace function notify._retire_browsers(ids bigint[]) returns void
language plpgsql as $$
begin
    ids := array(
        select id from notify.subscription
        where endpoint_hash = any (array(select endpoint_hash from notify.subscription where id = any (ids))) for update skip locked);
    delete from notify.subscription where id = any (ids);
    delete from notify.subscription_change where subscription_id = any (ids);
end $$;
