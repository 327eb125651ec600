-- Recording what became of claims.

-- A delivery's story keeps its last twenty unsuccessful tries.
create or replace function notify._with_try(tries jsonb, outcome text, reason text, attempt_key uuid) returns jsonb
language sql stable as $$
    select case when jsonb_array_length(tries) >= 20 then tries - 0 else coalesce(tries, '[]') end
        || jsonb_strip_nulls(jsonb_build_object('at', now(), 'outcome', outcome, 'reason', reason, 'idempotency_key', attempt_key))
$$;

-- Records one group of outcomes, as queue.Outcomes has them. Writing the same group twice changes nothing the second time.
-- sent_set is sent_ids as ranges. cleared, unless it is null, replaces the provider's clearance. Returns whether the lease still held.
create or replace function notify._record(
    this_run bigint, sender text, is_backup boolean, sent_set int8multirange, sent_ids bigint[], provider_ids text[], attempt_keys uuid[],
    setbacks jsonb, attempts jsonb, cleared int8multirange)
returns boolean language plpgsql set work_mem = '64MB' set plan_cache_mode = force_generic_plan as $$
declare
    leased constant boolean := notify._holds_lease(this_run);
    setback_set int8multirange := '{}';
    bundles bigint[];
    bundled integer := 0;
    ended notify.ended[];
begin
    perform notify._commit_durably();
    if setbacks is not null then
        setback_set := notify._as_spans(array(select (s ->> 'id')::bigint from jsonb_array_elements(setbacks) s));
    end if;
    bundles := notify._lock_bundles(this_run, setback_set + coalesce(sent_set, '{}'));
    if setbacks is not null then
        perform notify._unbundle(bundles, setback_set);
    end if;
    -- A run that takes an attempt over locks it before its members too.
    if attempts is not null then
        perform notify._record_attempts(this_run, attempts, sent_ids);
    end if;

    -- An acceptance is recorded whoever holds the row now.
    if bundles <> '{}' and sent_ids is not null then
        bundled := notify._finish_bundled(bundles, sent_set, sent_ids, provider_ids, attempt_keys);
    end if;
    if bundled < cardinality(sent_ids) then
        ended := notify._finish(sent_ids, 'sent', provider_ids);
    end if;
    if not leased then
        perform notify._correct_to_sent(sent_ids, provider_ids);
    end if;
    if setbacks is not null then
        ended := ended || notify._record_setbacks(this_run, is_backup, setbacks);
    end if;
    perform notify._follow_up(ended);

    if leased and cleared is not null then
        insert into notify.clearance values (this_run, sender, is_backup, cleared)
        on conflict (run_id, provider) do update set ids = excluded.ids;
    end if;
    return leased;
end $$;

-- A run that lost its lease may find that its accepted deliveries have ended otherwise meanwhile.
create or replace function notify._correct_to_sent(ids bigint[], provider_ids text[]) returns void
language plpgsql as $$
declare
    batches bigint[];
begin
    with corrected as (
        update notify.history h set status = 'sent', reason = null, field_values = null, provider_id = nullif(given.provider_id, '')
        from unnest(ids, provider_ids) given (id, provider_id)
        where h.id between given.id and given.id and h.status <> 'sent'
        returning h.batch_id
    )
    select array_agg(batch_id) into batches from corrected;
    perform notify._reopen_batches(batches);
end $$;

-- Everything but acceptances, as queue.Setback has it. Only the run that still holds a row may write it.
create or replace function notify._record_setbacks(this_run bigint, is_backup boolean, setbacks jsonb) returns notify.ended[]
language plpgsql as $$
declare
    alike record;
    ended notify.ended[];
begin
    for alike in
        with written as (
            update notify.queue q set
                run_id = 0,
                attempts = q.attempts + s.costs_attempt::integer,
                maybe_duplicate = q.maybe_duplicate or s.in_doubt,
                with_backup = case when s.in_doubt then is_backup else q.with_backup end,
                attempt_key = case when s.next = 'sending' then q.attempt_key end,
                reason = coalesce(s.reason, q.reason),
                tries = case when s.outcome is null then q.tries else notify._with_try(q.tries, s.outcome, s.reason, q.attempt_key) end,
                first_due_at = coalesce(q.first_due_at, case when s.outcome is not null then q.due_at end),
                due_at = case when s.postponed or s.delay > 0 then now() + make_interval(secs => s.delay) else q.due_at end,
                awaits = case when s.postponed then 'address'::notify.open_question end,
                ready = not s.postponed and s.delay = 0
            from jsonb_to_recordset(setbacks) s (
                id bigint, next text, outcome text, reason text, costs_attempt boolean, in_doubt boolean, gone boolean,
                bad_content boolean, postponed boolean, delay double precision)
            where q.id between s.id and s.id and q.run_id = this_run
            returning q.id, s.next, q.reason, s.gone, s.bad_content, s.outcome is not null as was_tried, q.channel, q.subscription_id,
                q.batch_id, q.contact_ref, q.origin, q.step
        )
        select next, next not in ('pending', 'sending') as is_final, array_agg(id) as ids, array_agg(reason) as reasons,
            array_agg(id) filter (where gone and channel = 'email') as dead_addresses,
            array_agg(subscription_id) filter (where gone and subscription_id is not null) as dead_browsers,
            array_agg(id) filter (where bad_content) as bad_content,
            jsonb_object_agg(batch_id, reason) filter (where was_tried and batch_id is not null) as batch_errors,
            array_agg((contact_ref, origin, channel, step, null)::notify.ended) filter (where was_tried and step > 0) as tried_steps
        from written group by next
    loop
        if alike.is_final then
            ended := ended || notify._finish(alike.ids, alike.next::notify.final_status, alike.reasons);
        end if;
        perform notify._start_fallback_clocks(alike.tried_steps) where alike.tried_steps is not null and not alike.is_final;
        perform notify._record_dead_addresses(alike.dead_addresses) where alike.dead_addresses is not null;
        perform notify._retire_browsers(alike.dead_browsers) where alike.dead_browsers is not null;
        perform notify._note_content_failures(alike.bad_content) where alike.bad_content is not null;
        perform notify._note_batch_error(key::bigint, value) from jsonb_each_text(alike.batch_errors);
    end loop;
    return ended;
end $$;

-- Keeps the last five for each kind and channel, for notify._failing_kinds.
create or replace function notify._note_content_failures(ids bigint[]) returns void
language plpgsql as $$
begin
    insert into notify.content_failure
    select kind_id, channel, id from notify.history where id = any (ids) and kind_id is not null on conflict do nothing;
    delete from notify.content_failure f where ctid = any (array(
        select ctid from notify.content_failure older
        where exists (
            select from notify.content_failure newer
            where (newer.kind_id, newer.channel) = (older.kind_id, older.channel) and newer.delivery_id > older.delivery_id offset 4)
        for update skip locked));
end $$;
