-- What keeps one bad list from costing all tenants their provider: the brake and the canary.

-- Pauses a batch with too many hard bounces or complaints. It never waits for the batch's row: the sweep checks again.
create or replace function notify.check_brake(this_batch bigint) returns void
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
        if found and cause is not null and notify.batch_has_work(b.id) then
            update notify.batch set state = 'paused', paused_at = now(), braked_for = cause where id = b.id;
        elsif found then
            update notify.batch set mailed_seen = mailed where id = b.id;
        end if;
    end if;
end $$;

-- Gives the rest of a batch its time once its canary has left. The hold counts from then, so that
-- a late or slow drain does not shorten it. A few that are being retried do not hold it up.
create or replace function notify.end_canaries() returns void
language plpgsql as $$
declare
    b notify.batch;
begin
    for b in
        select * from notify.batch c
        where finished_at is null and state = 'active' and starts_at <= now() and hold is not null and held_until is null
            and not exists (select from notify.page p where p.batch_id = c.id and p.due_at < 'infinity')
            and not exists (select from notify.bundle u where u.batch_id = c.id)
            and (select count(*) <= c.canary / 10 and count(*) filter (where q.tries is null) = 0
                from notify.batch_queue(c.id) q where q.due_at < 'infinity' and not q.deferred and not q.cancel_requested)
        for update skip locked
    loop
        update notify.batch set held_until = b.hold + coalesce(
            (select max(finished_at) from notify.history where batch_id = b.id and status in ('sent', 'failed')), now())
        where id = b.id returning held_until into b.held_until;
        update notify.page p set due_at = b.held_until + p.spacing * rest.ahead
        from (select first_id, sum(size) over (order by first_id) - size as ahead from notify.page where batch_id = b.id) rest
        where p.first_id = rest.first_id;
        update notify.queue set due_at = b.held_until where not ready and batch_id = b.id and awaits = 'route' and due_at = 'infinity';
    end loop;
end $$;
