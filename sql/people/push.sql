-- Push subscriptions and the VAPID key.

-- Stores a new or imported key pair and returns the public key now in use. Subscriptions work only
-- with the key that they were made for, so no other takes its place while they exist.
create or replace function notify._store_vapid_key(new_public text, new_secret bytea, sealed_with bigint, imported boolean)
returns text language plpgsql as $$
declare
    stored text;
    subscribed boolean;
begin
    perform pg_advisory_xact_lock(hashtext('notify'), hashtext('vapid_key'));
    stored := (select public_key from notify.vapid_key);
    subscribed := exists (select from notify._subscriptions where expires_at > now());
    if stored is not null and not imported then
        return stored;
    elsif subscribed and not imported then
        perform notify._refuse('subscriptions exist that were made for another VAPID key',
            'import that key with `notifyctl push key --import FILE`');
    elsif subscribed and stored <> new_public then
        perform notify._refuse('subscriptions exist that need the present VAPID key', 'remove them first with `notifyctl push unsubscribe`');
    end if;
    insert into notify.vapid_key (public_key, secret, key_id) values (new_public, new_secret, sealed_with)
    on conflict (id) do update set public_key = excluded.public_key, secret = excluded.secret, key_id = excluded.key_id;
    return new_public;
end $$;

-- Null unless the text is base64 in either alphabet.
create or replace function notify._from_base64(encoded text) returns bytea
language sql immutable as $$
    select case when bare ~ '^[A-Za-z0-9+/]+$' and length(bare) % 4 <> 1
        then decode(bare || repeat('=', -length(bare) & 3), 'base64') end
    from (select translate(rtrim(encoded, '='), '-_', '+/') as bare) t
$$;

create or replace function notify._is_p256_point(point bytea) returns boolean
language plpgsql immutable as $$
declare
    p constant numeric := 115792089210356248762697446949407573530086143415290314195533631308867097853951;
    b constant numeric := 41058363725152142129326129780047268409114441015993725554835256314039467401291;
    x numeric := 0;
    y numeric := 0;
begin
    if point is null or length(point) <> 65 or get_byte(point, 0) <> 4 then
        return false;
    end if;
    for i in 1 .. 32 loop
        x := x * 256 + get_byte(point, i);
        y := y * 256 + get_byte(point, i + 32);
    end loop;
    return x < p and y < p and mod(y * y - (x * x * x - 3 * x + b), p) = 0;
end $$;

-- The messages never quote the subscription: it is a secret.
create or replace function notify._subscription_problem(subscription jsonb) returns text
language sql stable as $$
    select case
        when jsonb_typeof(subscription) is distinct from 'object' then 'the subscription must be a PushSubscription JSON object'
        when octet_length(subscription::text) > 8192 then notify._size_problem('the subscription', subscription::text, 8192)
        when coalesce(subscription ->> 'endpoint', '') !~ '^https://(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?(?:[/?][!-~]*)?$'
            then 'the subscription''s endpoint must be an https URL'
        when not notify._is_p256_point(notify._from_base64(subscription #>> '{keys,p256dh}'))
            then 'the subscription''s keys.p256dh must be an uncompressed P-256 point in base64url'
        when length(notify._from_base64(subscription #>> '{keys,auth}')) is distinct from 16
            then 'the subscription''s keys.auth must be 16 bytes in base64url'
        when jsonb_typeof(subscription -> 'expirationTime') not in ('null', 'number')
            then 'the subscription''s expirationTime must be null or milliseconds since 1970'
        when jsonb_typeof(subscription -> 'expirationTime') = 'number'
            and (subscription ->> 'expirationTime')::numeric not between extract(epoch from now()) * 1000 and extract(epoch from date '3000-01-01') * 1000 - 1
            then 'the subscription''s expirationTime is not in the future, or is past the year 2999'
    end
$$;
