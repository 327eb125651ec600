-- Which secret keys are in use. The database has only their check values.

-- Records a key's check value, unless a key outside its ring got there first.
create or replace function notify._record_key(newest bigint, ring bigint[]) returns void
language plpgsql as $$
begin
    perform pg_advisory_xact_lock(hashtext('notify'), hashtext('secret_key'));
    insert into notify.secret_key (key_id)
    select newest where not exists (select from notify.secret_key where key_id <> all (ring))
    on conflict do nothing;
end $$;

-- Keeps `key rotate` from letting a key go until the transaction that stores something under it ends.
create or replace function notify._held_key(sealed_with bigint) returns bigint
language plpgsql as $$
begin
    perform from notify.secret_key where key_id = sealed_with for key share;
    if not found then
        raise exception 'the first key of NOTIFY_SECRET_KEY was rotated out while this command ran';
    end if;
    return sealed_with;
end $$;
