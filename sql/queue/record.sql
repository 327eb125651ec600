-- Recording what became of claims.

-- A delivery's story keeps its last twenty unsuccessful tries.
create or replace function notify._with_try(tries jsonb, outcome text, reason text, attempt_key uuid) returns jsonb
language sql stable as $$
    select case when jsonb_array_length(tries) >= 20 then tries - 0 else coalesce(tries, '[]') end
        || jsonb_strip_nulls(jsonb_build_object('at', now(), 'outcome', outcome, 'reason', reason, 'idempotency_key', attempt_key))
$$;

-- A run that lost its lease may find that its accepted deliveries have ended otherwise meanwhile.
create or replace function notify._correct_to_sent(ids bigint[], provider_ids text[]) returns void
language sql as $$
    with corrected as (
        update notify.history h set status = 'sent', reason = null, field_values = null, provider_id = nullif(given.provider_id, '')
        from unnest(ids, provider_ids) given (id, provider_id)
        where h.id = given.id and h.status <> 'sent'
        returning h.batch_id
    )
    update notify.batch set finished_at = null, final_counts = null
    where id in (select batch_id from corrected) and finished_at is not null and spec is not null
$$;

-- Everything but acceptances. Only the run that still holds a row may write it. next is a final
-- status, 'pending' to hand the row back, or 'sending' to leave it in its open attempt. A row with
-- not_before goes back to the release stage.
create or replace function notify._record_setbacks(this_run bigint, is_backup boolean, setbacks jsonb) returns notify.ended[]
language plpgsql as $$
declare
    ended notify.ended[];
    outcome notify.final_status;
    ids bigint[];
    reasons text[];
    applied jsonb;
    dead bigint[];
begin
    with written as (
        update notify.queue q set
            run_id = 0,
            attempts = q.attempts + s.costs_attempt::integer,
            maybe_duplicate = q.maybe_duplicate or s.in_doubt,
            with_backup = case when s.in_doubt then is_backup else q.with_backup end,
            attempt_key = case when s.next = 'sending' then q.attempt_key end,
            reason = coalesce(s.reason, q.reason),
            tries = case when s.outcome is null then q.tries else notify._with_try(q.tries, s.outcome, s.reason, q.attempt_key) end,
            due_at = coalesce(s.not_before, case when s.delay > 0 then now() + make_interval(secs => s.delay) else q.due_at end),
            awaits = case when s.not_before is not null then 'address'::notify.open_question end,
            ready = s.not_before is null and (q.batch_id is not null or s.delay = 0)
        from jsonb_to_recordset(setbacks) s (
            id bigint, next text, outcome text, reason text, costs_attempt boolean, in_doubt boolean, gone boolean,
            delay double precision, not_before timestamptz)
        where q.id = s.id and q.run_id = this_run
        returning q.id, s.next, q.reason, s.gone, s.outcome, q.channel, q.address, q.subscription_id,
            q.batch_id, q.contact_ref, q.origin, q.step
    ), retired as (
        delete from notify.subscription where id = any (array(
            select s.id from written w
            join notify.subscription dead on dead.id = w.subscription_id
            join notify.subscription s on s.endpoint_hash = dead.endpoint_hash
            where w.gone for update of s skip locked))
    ), noted as (
        update notify.batch b set last_error = latest.reason
        from (select batch_id, max(reason) as reason from written w where w.outcome is not null group by batch_id) latest
        where b.id = latest.batch_id and b.id = any (array(
            select id from notify.batch where id in (select batch_id from written w where w.outcome is not null) for update skip locked))
    )
    select jsonb_agg(jsonb_build_object('id', id, 'next', next, 'reason', reason, 'contact_ref', contact_ref, 'origin', origin,
        'tried_step', case when written.outcome is not null and next in ('pending', 'sending') then step end)),
        array_agg(id) filter (where gone and channel = 'email')
    into applied, dead from written;

    for outcome, ids, reasons in
        select a.next, array_agg(a.id), array_agg(a.reason)
        from jsonb_to_recordset(applied) a (id bigint, next text, reason text)
        where a.next not in ('pending', 'sending') group by a.next
    loop
        ended := ended || notify._move_to_history(ids, outcome, reasons);
    end loop;
    if dead is not null then
        perform notify._record_dead_addresses(dead);
    end if;

    perform notify._start_fallback_clocks(array(
        select (a.contact_ref, a.origin, null, a.tried_step, null)::notify.ended
        from jsonb_to_recordset(applied) a (contact_ref bigint, origin bigint, tried_step smallint) where a.tried_step > 0));
    return ended;
end $$;

-- Records one group of outcomes. Writing the same group twice changes nothing the second time.
-- sent_set is sent_ids as ranges. cleared, unless it is null, replaces the provider's clearance. Returns whether the lease still held.
create or replace function notify._record(
    this_run bigint, sender text, is_backup boolean,
    sent_set int8multirange, sent_ids bigint[], provider_ids text[], setbacks jsonb, attempts jsonb, cleared int8multirange)
returns boolean language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
declare
    ended notify.ended[];
    leased boolean := notify._holds_lease(this_run);
begin
    perform notify._commit_durably();
    -- Attempts first: a run that takes one over locks it before its members, too.
    if attempts is not null then
        with given as (
            select * from jsonb_to_recordset(attempts) a (key uuid, next text, delay double precision, server_errors integer)
        ), closed as (
            delete from notify.attempt a using given g
            where a.key = g.key and (g.next = 'accepted' or g.next = 'ended' and a.run_id = this_run)
            returning a.key, a.run_id, a.delivery_ids
        ), freed as (
            -- After a takeover this run cannot record those whom the answer refused, so they go again.
            update notify.queue q set attempt_key = null from closed
            where closed.run_id <> this_run and q.id = any (closed.delivery_ids) and q.attempt_key = closed.key and q.id <> all (sent_ids)
        )
        update notify.attempt a set run_id = 0, due_at = now() + make_interval(secs => g.delay), server_errors = g.server_errors
        from given g where a.key = g.key and g.next = 'open' and a.run_id = this_run;
    end if;
    if setbacks is not null then
        -- Both steps below lock some. All at once and in order, that cannot deadlock with a recheck.
        perform from notify.bundle where run_id = this_run order by first_id for update;
    end if;
    -- An acceptance is recorded whoever holds the row now.
    if notify._record_bundled(this_run, sent_set, sent_ids, provider_ids) < cardinality(sent_ids) then
        ended := notify._move_to_history(sent_ids, 'sent', provider_ids);
    end if;
    if not leased then
        perform notify._correct_to_sent(sent_ids, provider_ids);
    end if;
    if setbacks is not null then
        perform notify._untie_bundles(notify._bundles_with(array(select (s ->> 'id')::bigint from jsonb_array_elements(setbacks) s)));
        ended := ended || notify._record_setbacks(this_run, is_backup, setbacks);
    end if;
    perform notify._follow_up(ended);
    if leased and cleared is not null then
        insert into notify.clearance values (this_run, sender, is_backup, cleared)
        on conflict (run_id, provider) do update set ids = excluded.ids;
    end if;
    return leased;
end $$;
