-- What is learnt about a mail after it has left, from a webhook, a report by mail or the provider's list.

-- Turns a sent delivery into a failed one, which can be retried, if it still has what a retry needs.
create or replace function notify._fail_after_all(delivery notify.history, detail text) returns void
language plpgsql as $$
begin
    update notify.history h set status = 'failed', reason = coalesce(nullif(detail, ''), 'the provider reported that it failed'),
        -- The frozen values went when it was sent.
        field_values = (
            select array(select notify._field_value(f, c.id, c.email, c.name, c.attributes)
                from jsonb_array_elements_text(nullif(b.spec -> 'fields', 'null')) f)
            from notify.batch b, notify.contact c where b.id = h.batch_id and c.ref = h.contact_ref)
    where h.id = delivery.id and (
        exists (select from notify.batch b where b.id = h.batch_id and not b.spec ? 'attachments')
        or exists (select from notify.content where id = h.origin for key share));
    perform notify._reopen_batches(array[delivery.batch_id]);
end $$;

-- The one way in for feedback. Events repeat and come out of order, so a graver one stays, and a repeat
-- does not bring back a suppression that was lifted. An event without a time is new if its type is.
-- recipient is the address that a trusted event names. It stands in for the delivery's once that is erased.
create or replace function notify._record_feedback(
    this_delivery bigint, event text, proves_dead boolean, detail text, happened timestamptz, recipient text default null)
returns void language plpgsql as $$
declare
    gravity constant text[] := '{delivered,failed,suppressed,bounced,complained}';
    delivery notify.history;
    is_new boolean;
begin
    -- A retry locks the batch before its deliveries.
    perform from notify.batch where event = 'failed' and id = (select batch_id from notify.history where id = this_delivery) for update;
    select * into delivery from notify.history where id = this_delivery for update;
    is_new := event is distinct from delivery.provider_status or (happened <> delivery.provider_at) is true;
    if not found or not is_new then
        return;
    end if;
    recipient := notify._normal_address(recipient);
    recipient := coalesce(delivery.address, case when notify._address_problem(recipient) is null then recipient end);
    if (proves_dead or event = 'complained') and recipient is not null then
        perform notify._stop_mail_if_moved(delivery.contact_ref, recipient, null, null) where event = 'complained';
        perform notify._suppress(array[recipient], array[event], array[delivery.batch_id]);
        perform notify._check_brake(delivery.batch_id);
    end if;
    if array_position(gravity, event) < coalesce(array_position(gravity, delivery.provider_status), 0) then
        return;
    end if;
    update notify.history
    set provider_status = event, provider_at = coalesce(happened, now()),
        provider_detail = case when address is not null then nullif(detail, '') end
    where id = delivery.id;
    insert into notify.tally select delivery.channel, event, 1 where event is distinct from delivery.provider_status and event <> 'failed';
    if event = 'failed' and delivery.status = 'sent' and delivery.provider_status is null and delivery.address is not null then
        perform notify._fail_after_all(delivery, detail);
    end if;
end $$;

-- An event that names a mail by its provider's id. Returns whether the mail is ours.
create or replace function notify._record_event(
    provider text, event text, proves_dead boolean, detail text, happened timestamptz, recipient text default null)
returns boolean language plpgsql as $$
begin
    perform notify._record_feedback(id, event, proves_dead, detail, happened, recipient)
    from (select id from notify.history where provider_id = provider and attempt_key is not null limit 1) delivery;
    return found;
end $$;

-- The deliveries that a report by mail may answer: those to an address that it names, or that its token is for.
create or replace function notify._reported_deliveries(addresses text[], token text)
returns table (id bigint, created_at timestamptz, provider_id text)
language sql stable as $$
    select h.id, h.created_at, coalesce(h.provider_id, '') from notify.history h
    where h.channel = 'email' and (h.status = 'sent' or h.maybe_duplicate)
        and h.address = any (array(select notify._normal_address(a) from unnest(addresses) a
            union select address from notify._read_token(token)))
    order by h.id desc
$$;

-- Hard bounces that the relay reported at once. They are failed deliveries, and count as any other bounce.
create or replace function notify._record_dead_addresses(ids bigint[]) returns void
language plpgsql as $$
declare
    dead record;
begin
    with bounced as (
        update notify.history set provider_status = 'bounced', provider_at = now() where id = any (ids)
        returning channel, batch_id, address, reason
    ), tallied as (
        insert into notify.tally select channel, 'bounced', count(*) from bounced group by 1
    )
    select array_agg(address) as addresses, array_agg('bounced: ' || reason) as reasons, array_agg(batch_id) as batches
        into dead from bounced;
    perform notify._suppress_without_waiting(dead.addresses, dead.reasons, dead.batches);
    perform notify._check_brake(batch) from (select distinct unnest(dead.batches) as batch) b where batch is not null;
end $$;

create or replace function notify._has_heard_feedback() returns boolean
language sql stable as $$
    select exists (select from notify.tally where outcome in ('delivered', 'complained', 'suppressed'))
        or exists (select from notify.suppression where reason = 'bounced')
$$;
