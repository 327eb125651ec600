-- Ending deliveries: the move from the queue to the history.

-- notes has each row's provider id if it was sent, and else its reason. Returns those that need
-- notify._follow_up, which a batch's never do unless they are part of a fallback chain.
create or replace function notify._finish(ids bigint[], outcome notify.final_status, notes text[])
returns notify.ended[] language plpgsql as $$
declare
    result notify.ended[];
begin
    with gone as (
        delete from notify.queue q using unnest(ids, notes) given (id, note)
        where q.id between given.id and given.id
        returning q.id, q.batch_id, q.notification_id, q.origin, q.contact_ref, q.subscription_id, q.created_at,
            q.expires_at, q.tenant_id, q.kind_id, q.channel, q.attempts, q.step, q.optional, q.attempt_key,
            q.address, q.key, q.field_values, q.tries, given.note, q.maybe_duplicate, q.deferred, q.urgent,
            outcome = 'cancelled' and given.note = 'contact_removed' as erased
    ), moved as (
        insert into notify.history (id, batch_id, notification_id, contact_ref, subscription_id, created_at,
            expires_at, tenant_id, kind_id, channel, status, attempts, step, optional, maybe_duplicate, attempt_key,
            urgent, address, key, field_values, tries, reason, provider_id)
        select id, batch_id, notification_id, contact_ref, subscription_id, created_at,
            expires_at, tenant_id, kind_id, channel, outcome, attempts + (outcome = 'sent')::integer, step, optional,
            maybe_duplicate, attempt_key, urgent,
            case when not erased then address end,
            case when not erased then key end,
            case when outcome = 'failed' then field_values end,
            case when not erased then tries end,
            case when outcome <> 'sent' then note end,
            case when outcome = 'sent' then nullif(note, '') end
        from gone
    )
    -- A fallback that never had its turn passes none on.
    select array_agg((contact_ref, origin, channel, case when deferred then 0 else step end, outcome)::notify.ended) into result
    from gone where notification_id is not null or step > 0;
    return result;
end $$;

-- Ends rows that all have the same reason.
create or replace function notify._finish_alike(ids bigint[], outcome notify.final_status, reason text)
returns notify.ended[] language plpgsql as $$
begin
    if coalesce(cardinality(ids), 0) = 0 then
        return null;
    end if;
    return notify._finish(ids, outcome, array_fill(reason, array[cardinality(ids)]));
end $$;

-- Ends locked rows, each for an obstacle that is final.
create or replace function notify._finish_obstructed(ids bigint[], obstacles text[]) returns notify.ended[]
language plpgsql as $$
declare
    alike record;
    ended notify.ended[];
begin
    for alike in select obstacle, array_agg(id) as ids from unnest(ids, obstacles) given (id, obstacle) group by 1 loop
        ended := ended || notify._finish_alike(alike.ids, notify._consequence(alike.obstacle)::notify.final_status, alike.obstacle);
    end loop;
    return ended;
end $$;

-- Ends a delivery whose own data makes a statement fail, and returns whether it was still there to end. If the history
-- refuses the row as it is, it gets only the columns of a bounded size. store/queue/isolate.go finds such deliveries.
create or replace function notify._give_up(
    this_run bigint, delivery bigint, outcome notify.final_status, why text, provider_id text, in_doubt boolean)
returns boolean language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    id_set constant int8multirange := notify._as_spans(array[delivery]);
    q notify.queue;
begin
    perform notify._unbundle(notify._lock_bundles(this_run, id_set), id_set);
    perform from notify._queue where id = delivery and (outcome = 'sent' or run_id = this_run or next_step <> 'record') for update;
    if not found then
        return false;
    end if;
    delete from notify.queue where id = delivery returning * into q;
    if q.awaits = 'route' then
        -- Routing has not said so yet, and a retry must heed opt-outs.
        q.optional := coalesce((select q.channel <> all (k.required) from notify._kind(q.kind_id) k), q.batch_id is not null);
    end if;

    for is_last_try in 0 .. 1 loop
        begin
            insert into notify.history (id, batch_id, notification_id, contact_ref, subscription_id, created_at, tenant_id, kind_id,
                channel, status, reason, attempts, step, optional, urgent, maybe_duplicate, attempt_key, provider_id,
                expires_at, address, key, field_values, tries)
            values (q.id, q.batch_id, q.notification_id, q.contact_ref, q.subscription_id, q.created_at, q.tenant_id, q.kind_id,
                q.channel, outcome, why, q.attempts + (outcome = 'sent')::integer, q.step, q.optional, q.urgent,
                q.maybe_duplicate or in_doubt, q.attempt_key, nullif(left(provider_id, 250), ''),
                q.expires_at, q.address, q.key, case when outcome = 'failed' then q.field_values end, q.tries);
            exit;
        exception when data_exception or integrity_constraint_violation or program_limit_exceeded then
            if is_last_try = 1 then
                raise;
            end if;
            select null, null, null, null, null into q.expires_at, q.address, q.key, q.field_values, q.tries;
        end;
    end loop;
    perform notify._follow_up(array[(q.contact_ref, q.origin, q.channel, case when q.deferred then 0 else q.step end, outcome)::notify.ended]);
    return true;
end $$;

-- What follows from the end of deliveries, for their fallbacks and their content.
-- Applications must not call this, because it takes a lock that drains wait for.
create or replace function notify._follow_up(ended notify.ended[]) returns void
language plpgsql as $$
declare
    unfinished notify.ended[];
begin
    if ended is null then
        return;
    end if;
    select array_agg(e) into unfinished from unnest(ended) e where exists (select from notify._queued_for(e.contact_ref, e.origin));
    if unfinished is not null then
        perform notify._lock_chains();
        perform notify._advance_chains(unfinished);
    end if;
    perform notify._erase_content(ended, unfinished is not null);
end $$;
