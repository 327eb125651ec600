-- The states of an unfinished delivery. docs/code.md has the picture.
--
-- A state is derived and never stored, so that a claim changes no indexed column and stays a HOT update.
-- A batch's recipients are asked too, as they leave their page: only one who is ready goes into a bundle.

-- next_step says what moves the delivery on: 'promote', 'claim' or 'record', or else 'wait'. A delivery in a state that
-- has no step is withheld. No drain takes it, and the check before sending makes a run that has it already hand it back.
create or replace function notify._state(q notify.queue) returns table (state text, next_step text, is_withheld boolean)
language sql stable as $$
    select coalesce(in_flight, at_rest), case when in_flight is not null then 'record' else coalesce(step, 'wait') end, step is null
    from (
        select case
            when q.attempt_key is not null then 'in_attempt'
            when q.run_id <> 0 and (
                q.run_id > (select newest from notify._leases) or q.run_id = any ((select holders from notify._leases)::bigint[]))
                then 'claimed'
        end as in_flight,
        case
            -- A new state goes here, ahead of those in which a drain would take the delivery.
            when q.digest_key is not null then 'item'
            when q.awaits = 'route' then 'unrouted'
            when q.deferred then 'fallback'
            when not q.ready then 'postponed'
            else 'ready'
        end as at_rest) derived,
    lateral (
        select case
            when at_rest = 'ready' then 'claim'
            when at_rest in ('item', 'unrouted', 'fallback', 'postponed') then 'promote'
        end as step) moved_on
$$;

-- A batch's recipient, as the row that they would have in the queue if they were ready for an e-mail.
-- The rules take such a row, so they need no second form for pages and bundles. The columns are the queue's, in order.
create or replace function notify._as_queued(
    delivery bigint, batch bigint, tenant integer, kind integer, is_optional boolean, person bigint, email text)
returns setof notify.queue language sql stable as $$
    select delivery as id, batch as batch_id, null::bigint as notification_id, batch as lane, -batch as origin, person as contact_ref,
        null::bigint as subscription_id, 0::bigint as run_id, now() as created_at, now() as due_at, null::timestamptz as expires_at,
        tenant as tenant_id, kind as kind_id, 'email'::notify.channel as channel, 0 as attempts, 0::smallint as step,
        is_optional as optional, false as deferred, true as ready, false as cancel_requested, false as maybe_duplicate,
        null::uuid as attempt_key, email collate "C" as address, null::text collate "C" as key, null::text[] as field_values,
        null::text as reason, null::jsonb as tries, null::notify.open_question as awaits, false as urgent, false as with_backup,
        null::text collate "C" as digest_key, null::timestamptz as joins_at, null::xid8 as placed_by, null::timestamptz as first_due_at
$$;

-- Locks those of these deliveries that no run holds and nobody else has locked, and returns them.
create or replace function notify._lock_idle(ids bigint[]) returns bigint[]
language plpgsql as $$
begin
    return array(select id from notify._queue where id = any (ids) and next_step <> 'record' for update skip locked);
end $$;

-- Those of these deliveries that a run holds or that are in an open attempt.
create or replace function notify._in_flight(ids bigint[]) returns bigint[]
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
declare
    id_set constant int8multirange := notify._as_spans(ids);
begin
    return array(
        select id from notify._queue where id = any (ids) and next_step = 'record'
        union all
        select e.id from notify.bundle b, notify._bundle_entries(b) e where b.id_span && id_set and e.id <@ id_set);
end $$;
