-- The brake keeps one bad list from costing all tenants their provider.

-- Pauses a batch with too many hard bounces or complaints. It never waits for the batch's row: the sweep checks again.
create or replace function notify._check_brake(this_batch bigint) returns void
language plpgsql as $$
declare
    least_bounces constant integer := 20;
    least_complaints constant integer := 5;
    max_complaints constant numeric := 0.3;
    b notify.batch;
    bounces bigint;
    complaints bigint;
    mailed bigint;
    cause text;
begin
    select * into b from notify.batch where id = this_batch;
    if (b.state = 'active' and b.finished_at is null and b.max_bounces is not null) is not true then
        return;
    end if;
    select count(*) filter (where reason <> 'complained'), count(*) filter (where reason = 'complained') into bounces, complaints
    from notify.suppression where batch_id = b.id;
    mailed := b.mailed_seen;
    -- Counting the mailed is work, and an earlier count can only overstate the shares. So that is tried first.
    for recounted in 0 .. 1 loop
        cause := case
            when bounces >= least_bounces and b.max_bounces < 100 and bounces * 100 >= b.max_bounces::numeric * mailed then
                format('%s of %s recipients hard-bounced, and the limit is %s%%', bounces, mailed, b.max_bounces)
            when complaints >= least_complaints and complaints * 100 >= max_complaints * mailed then
                format('%s of %s recipients complained, and the limit is %s%%', complaints, mailed, max_complaints)
        end;
        exit when cause is null or recounted = 1;
        mailed := (select count(*) from notify.history where batch_id = b.id and status in ('sent', 'failed') and channel = 'email');
    end loop;
    if mailed > b.mailed_seen or cause is not null then
        perform from notify.batch where id = b.id and state = 'active' and max_bounces is not null for update skip locked;
        if found and cause is not null and notify._batch_has_work(b.id) then
            update notify.batch set state = 'paused', paused_at = now(), braked_for = cause where id = b.id;
        elsif found then
            update notify.batch set mailed_seen = mailed where id = b.id;
        end if;
    end if;
end $$;
