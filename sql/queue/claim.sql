-- How runs take work. Each function is one short transaction.

-- What a run is told of a claim. Anything over inline_bytes is left out, to bound a window's
-- memory, and is read when it is needed.
create or replace function notify._describe_claim(q notify.queue, obstacle text, inline_bytes integer) returns setof notify.claim
language sql stable as $$
    select q.id, q.tenant_id, q.lane, q.due_at, q.created_at, q.attempts,
        coalesce(jsonb_array_length(q.tries), 0), coalesce(date_part('epoch', now() - (q.tries -> -1 ->> 'at')::timestamptz), 0),
        q.optional, q.maybe_duplicate, q.urgent or q.step > 0, coalesce(q.address, ''),
        least(date_part('epoch', q.expires_at - now()), 86400)::integer,
        case when q.kind_id is null then '' else (select k.name from notify.kind k where k.id = q.kind_id) end,
        case when q.channel = 'email' then '' else coalesce(person.id, '') end,
        coalesce(left(person.attributes ->> 'locale', 40), ''), coalesce(q.notification_id, 0),
        coalesce(obstacle, ''),
        coalesce((notify._consequence(obstacle, q.id)).next, ''), (notify._consequence(obstacle, q.id)).not_before,
        coalesce(octet_length(c.secret), octet_length(array_to_string(q.field_values, '')), 0),
        case when octet_length(array_to_string(coalesce(q.field_values, c.field_values), '')) <= inline_bytes
            then coalesce(q.field_values, c.field_values) end,
        coalesce(c.template_id, 0), coalesce(c.format, 0::smallint),
        case when octet_length(c.secret) <= inline_bytes then c.secret end, c.key_id,
        coalesce(q.subscription_id, 0), s.secret, s.key_id
    from (select) one
    left join lateral (select * from notify.contact where q.contact_ref <> 0 and ref = q.contact_ref offset 0) person on true
    left join lateral (select * from notify.content where q.notification_id is not null and id = q.notification_id offset 0) c on true
    left join lateral (select * from notify.subscription where q.subscription_id is not null and id = q.subscription_id offset 0) s on true
$$;

-- Claims up to quotas[t] rows for each tenant, from its lanes firsts[t] to lasts[t] in turn, whose
-- doubt is one of doubts. Each lane is read from a given position, which spares the walk over dead
-- index entries while an old snapshot keeps them. Each row comes with the check before sending.
create or replace function notify._take(
    this_run bigint, wanted notify.channel, is_urgent boolean, doubts text[], quotas integer[], firsts integer[], lasts integer[],
    lanes bigint[], from_due timestamptz[], from_id bigint[], inline_bytes integer)
returns setof notify.claim language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
#variable_conflict use_column
begin
    if not notify._begin_claim(this_run) then
        return;
    end if;
    return query
    with claimed as (
        update notify._work w set run_id = this_run
        where w.place = any (array(
            select picked.place
            from unnest(quotas, firsts, lasts) t (quota, first_lane, last_lane), lateral (
                select head.place from generate_series(t.first_lane, t.last_lane) i, lateral (
                    -- The two differ only in the index that they can use.
                    select * from (
                        select h.place from notify._work h
                        where is_urgent and lanes[i] < 0 and h.urgent
                            and h.ready and h.channel = wanted and h.lane = lanes[i] and (h.due_at, h.id) >= (from_due[i], from_id[i])
                            and h.due_at <= now() and not h.claimed and h.attempt_key is null and h.doubt = any (doubts)
                        order by h.due_at, h.id limit t.quota for update skip locked) urgent
                    union all
                    select * from (
                        select h.place from notify._work h
                        where not (is_urgent and lanes[i] < 0) and not h.urgent
                            and h.ready and h.channel = wanted and h.lane = lanes[i] and (h.due_at, h.id) >= (from_due[i], from_id[i])
                            and h.due_at <= now() and not h.claimed and h.attempt_key is null and h.doubt = any (doubts)
                        order by h.due_at, h.id limit t.quota for update skip locked) other) head
                limit t.quota) picked))
        returning w.queued, w.obstacle
    )
    select c.* from claimed w, notify._describe_claim(w.queued, w.obstacle, inline_bytes) c;
end $$;

-- A claim need not wait for the disk: nothing is sent before a later commit that does.
create or replace function notify._begin_claim(this_run bigint) returns boolean
language plpgsql as $$
begin
    perform set_config('synchronous_commit', 'off', true);
    return notify._holds_lease(this_run);
end $$;

-- Claims up to a quota of each batch's recipients from its pages. Those who await routing instead come unclaimed.
create or replace function notify._take_from_pages(this_run bigint, batches bigint[], quotas integer[], inline_bytes integer, bundles boolean)
returns setof notify.page_part
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    batches := array(
        select case when given in (select b.id from notify._running_batches b where b.direct) then given end from unnest(batches) given);
    if notify._begin_claim(this_run) then
        return query select * from notify._unpack_pages(this_run, batches, quotas, inline_bytes, bundles);
    end if;
end $$;

-- An open attempt's members, but for any that has ended meanwhile.
create or replace function notify._describe_members(ids bigint[]) returns setof notify.claim
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return query select c.* from notify.queue q, notify._describe_claim(q, null, 0) c where q.id = any (ids);
end $$;

-- Which of a run's claims may no longer be sent.
create or replace function notify._recheck(ids bigint[]) returns setof bigint
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    perform notify._untie_bundles(notify._bundles_with(ids));
    return query select given from unnest(ids) given
    where not exists (select from notify._work w where w.id = given and w.obstacle is null offset 0);
end $$;
