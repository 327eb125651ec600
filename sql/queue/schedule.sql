-- When a batch starts: at one instant, at one time on each recipient's own clock, or after its canary.

-- Sorts a batch's pages anew, by when their people start: at the local time if there is one, else all at the other.
-- Each zone is spread on its own. A time that has passed in a zone is now.
create or replace function notify._start_by_zone(this_batch bigint, local_time timestamp, common_time timestamptz) returns void
language plpgsql set work_mem = '256MB' set jit = off set plan_cache_mode = force_custom_plan as $$
declare
    b constant notify.batch := notify._lock_batch(this_batch);
    shared constant integer := notify._shared_tenant();
    earliest timestamptz;
    latest timestamptz;
begin
    perform notify._require_no(notify._time_problem('--at', local_time at time zone 'UTC'));
    if b.canary is not null then
        perform notify._bad_input('a canary does not go with a local time', 'the rest would wait for the last zone; give --at a zone');
    end if;
    with gone as (
        delete from notify.page p where p.batch_id = this_batch returning p
    ), entry as materialized (
        select e.id, e.contact_ref, e.address, e.field_values, e.contact_ref = any ((p).sharing_refs) as shares_address,
            (p).kind_id, (p).channel, (p).created_at, coalesce(c.attributes ->> 'time_zone', '') as zone,
            coalesce(nullif(c.tenant_id, shared), b.tenant_id) as home
        from gone, notify._page_entries(p, (p).size - (p).taken) e
        left join lateral notify._contact(e.contact_ref) c on true
    ), start as materialized (
        select zone, home, count(*) as people, coalesce(local_time at time zone notify._zone_or_tenants(zone, home), common_time) as at
        from entry group by zone, home
    ), numbered as (
        select e.*, s.at, s.spacing, row_number() over (partition by s.at order by e.id) - 1 as place
        from entry e join (
            select *, coalesce(b.spread, '0') / (sum(people) over (partition by at))::double precision as spacing
            from start) s using (zone, home)
    ), paged as (
        insert into notify.page (first_id, batch_id, created_at, due_at, spacing, tenant_id, kind_id, channel, size,
            id_span, ref_span, ids, contact_refs, addresses, field_values, sharing_refs)
        select min(id), this_batch, min(created_at), greatest(at, now()) + min(spacing) * min(place), min(spacing), b.tenant_id,
            min(kind_id), min(channel), count(*), int8range(min(id), max(id), '[]'), int8range(min(contact_ref), max(contact_ref), '[]'),
            array_agg(id), array_agg(contact_ref), array_agg(address), array_agg(field_values),
            coalesce(array_agg(contact_ref) filter (where shares_address), '{}')
        from numbered group by at, place / (select max((p).size) from gone)
    ), out_of_turn as (
        update notify.queue q set due_at = coalesce(local_time at time zone notify._zone_of(q.contact_ref, q.tenant_id), common_time)
        where q.lane = this_batch and not q.ready and not q.deferred returning q.due_at as at
    )
    select min(at), max(at) into earliest, latest from (select at from start union all select at from out_of_turn) s;

    if latest < now() - interval '1 hour' then
        perform notify._bad_input('--at ' || to_char(local_time, 'YYYY-MM-DD HH24:MI') || ' has passed for every recipient',
            'check its date');
    end if;
    update notify.batch set local_start = local_time, starts_at = greatest(earliest, now()) where id = this_batch;
end $$;

create or replace function notify._reschedule_batch(this_batch bigint, new_start timestamptz, local_time timestamp) returns void
language plpgsql as $$
declare
    b notify.batch := notify._lock_batch(this_batch);
    shift constant interval := make_interval(secs => extract(epoch from greatest(new_start, now()) - b.starts_at));
begin
    perform notify._require_no(notify._time_problem('--at', new_start));
    perform from notify.page where batch_id = this_batch order by first_id for update;
    if b.state = 'draft' then
        perform notify._refuse('batch ' || this_batch || ' is a draft',
            'give it a time with `notifyctl batch finalize ' || this_batch || ' --at`');
    elsif b.state = 'cancelled' then
        perform notify._refuse('batch ' || this_batch || ' is cancelled');
    elsif b.started_at is not null or not notify._batch_has_work(this_batch)
        or exists (select from notify.page where batch_id = this_batch and taken > 0)
        or exists (select from notify.bundle where batch_id = this_batch)
        or exists (select from notify._batch_queue(this_batch) q where q.ready)
    then
        perform notify._refuse('batch ' || this_batch || ' has started', 'hold the rest with `notifyctl batch pause ' || this_batch || '`');
    end if;
    if local_time is not null or b.local_start is not null then
        perform notify._start_by_zone(this_batch, local_time, new_start);
        return;
    end if;
    update notify.page set due_at = due_at + shift where batch_id = this_batch;
    update notify.queue set due_at = due_at + shift where lane = this_batch and not ready;
    update notify.batch set starts_at = starts_at + shift where id = this_batch;
end $$;

-- Gives the rest of a batch its time once its canary has left. The hold counts from then, so that a late or slow drain
-- does not shorten it. Up to a tenth of the canary may be retrying, and up to half may be waiting for quiet hours to end.
create or replace function notify._end_canaries() returns void
language plpgsql as $$
declare
    b notify.batch;
    unsent record;
begin
    for b in
        select * from notify.batch c
        where finished_at is null and state = 'active' and starts_at <= now() and hold is not null and held_until is null
    loop
        continue when exists (select from notify.page p where p.batch_id = b.id and p.due_at < 'infinity')
            or exists (select from notify.bundle u where u.batch_id = b.id);
        select count(*) filter (where q.tries is not null) as retrying, count(*) filter (where q.due_at > now()) as postponed,
            count(*) filter (where q.tries is null and q.due_at <= now()) as due
        into unsent from notify._batch_queue(b.id) q where q.due_at < 'infinity' and not q.deferred and not q.cancel_requested;
        continue when unsent.due > 0 or unsent.retrying > b.canary / 10 or unsent.postponed > b.canary / 2;
        perform from notify.batch where id = b.id and held_until is null for update skip locked;
        continue when not found;

        update notify.batch set held_until = b.hold + coalesce(
            (select max(finished_at) from notify.history where batch_id = b.id and status in ('sent', 'failed')), now())
        where id = b.id returning held_until into b.held_until;
        update notify.page p set due_at = b.held_until + p.spacing * rest.ahead
        from (select first_id, sum(size) over (order by first_id) - size as ahead from notify.page where batch_id = b.id) rest
        where p.first_id between rest.first_id and rest.first_id;
        -- These left their page to be cancelled or erased, so one that is locked needs no time.
        update notify.queue set due_at = b.held_until where id = any (array(select unnest(notify._lock_idle(array(
            select id from notify._batch_queue(b.id) where awaits = 'route' and due_at = 'infinity')))));
    end loop;
end $$;
