-- Queueing failed deliveries again.

-- Puts failed deliveries back in the queue, for today's destination, and returns how many. Those of a cancelled
-- batch or a removed contact stay failed, as do those for which another channel of the chain has taken over.
create or replace function notify._revive(ids bigint[]) returns bigint
language plpgsql as $$
declare
    revived bigint;
begin
    perform from notify.batch where id in (select batch_id from notify.history where id = any (ids)) order by id for update;
    with failed as (
        delete from notify.history h
        where h.id = any (ids) and h.status = 'failed' and h.address is not null and not h.withdrawn
            and (h.batch_id is null or exists (
                select from notify.batch b where b.id = h.batch_id and b.state <> 'cancelled' and b.spec is not null))
            and not exists (select from notify._reached_otherwise(h.contact_ref, h.origin, h.channel, h.step))
            and not (h.step > 0 and exists (select from notify.queue f
                where f.contact_ref = h.contact_ref and f.origin = h.origin and f.step > h.step and not (f.deferred and f.due_at > now())))
        returning h.*
    ), queued as (
        insert into notify.queue (id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, due_at, deferred, ready)
        select id, batch_id, notification_id, contact_ref, subscription_id, created_at, expires_at, tenant_id,
            kind_id, channel, step, optional, urgent, maybe_duplicate, address, key, field_values, reason, tries, now(), false, true
        from failed
    ), reopened as (
        update notify.batch set finished_at = null, final_counts = null where id in (select batch_id from failed)
    )
    select count(*) into revived from failed;

    -- A chain starts again from its first step, or two of its channels could succeed at once.
    update notify.queue f set deferred = true, ready = false, due_at = 'infinity'
    where f.id = any (ids) and f.step > 1 and f.run_id = 0 and f.attempts = 0 and exists (
        select from notify.queue s
        where s.contact_ref = f.contact_ref and s.origin = f.origin and s.step between 1 and f.step - 1 and s.id = any (ids));
    perform notify._readdress(array(select id from notify.queue where id = any (ids) and run_id = 0 and attempts = 0));
    return revived;
end $$;

create or replace function notify._retry_batch(this_batch bigint, contact text) returns bigint
language plpgsql as $$
declare
    b notify.batch := notify._lock_batch(this_batch);
    person bigint := case when contact is not null then (notify._find_contact(b.spec ->> 'tenant', contact)).ref end;
    revived bigint;
begin
    if b.state in ('draft', 'cancelled') then
        perform notify._refuse('batch ' || this_batch || ' is ' || case b.state when 'draft' then 'a draft' else 'cancelled' end
            || ', so it cannot be retried');
    end if;
    revived := notify._revive(array(
        select id from notify.history where batch_id = this_batch and status = 'failed' and (person is null or contact_ref = person)));
    if revived = 0 then
        perform notify._refuse('batch ' || this_batch || ' has no failed recipient to retry');
    end if;
    return revived;
end $$;
