-- How runs take rows of the queue. bundles.sql does the same for a batch's pages.

-- A claim need not wait for the disk, because nothing is sent before a later commit that does.
create or replace function notify._begin_claim(this_run bigint) returns boolean
language plpgsql as $$
begin
    perform set_config('synchronous_commit', 'off', true);
    return notify._holds_lease(this_run);
end $$;

-- Locks up to quotas[t] ready rows for each tenant t, from its lanes firsts[t] to lasts[t] in turn, and returns their ids.
-- Each lane is read from a given position. doubts names the mailers that may have sent a row before, or 'none'.
create or replace function notify._next_ready(
    wanted notify.channel, is_urgent boolean, doubts text[], quotas integer[], firsts integer[], lasts integer[],
    lanes bigint[], from_due timestamptz[], from_id bigint[])
returns bigint[] language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    return array(
        select picked.id from unnest(quotas, firsts, lasts) t (quota, first_lane, last_lane), lateral (
            select head.id from generate_series(t.first_lane, t.last_lane) i, lateral (
                select q.id from notify._queue q
                -- An urgent batch's rows are not urgent themselves.
                where q.lane = lanes[i] and q.ready and q.channel = wanted and q.urgent = (is_urgent and lanes[i] < 0)
                    and (q.due_at, q.id) >= (from_due[i], from_id[i]) and q.due_at <= now() and q.next_step = 'claim'
                    and case when q.with_backup then 'backup' when q.maybe_duplicate then 'main' else 'none' end = any (doubts)
                order by q.due_at, q.id limit t.quota for update skip locked) head
            limit t.quota) picked);
end $$;

-- Claims those of these rows that are ready, or are this run's already, and checks each. queue.Claim explains the
-- columns. Content over inline_bytes is left out, to bound a window's memory, and is read when it is needed.
create or replace function notify._claim(this_run bigint, ids bigint[], inline_bytes integer)
returns table (id bigint, tenant_id integer, lane bigint, due_at timestamptz, created_at timestamptz, first_due_at timestamptz,
    attempts integer, tries integer, seconds_since_try double precision, optional boolean, maybe_duplicate boolean, prompt boolean,
    address text, seconds_to_live integer, kind text, contact text, contact_tenant text, locale text, notification_id bigint,
    obstacle text, consequence text, bytes integer, field_values text[], template_id integer,
    content_format smallint, content bytea, content_key bigint, subscription_id bigint, subscription bytea, subscription_key bigint,
    contact_ref bigint)
language plpgsql set work_mem = '64MB' set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    if not notify._begin_claim(this_run) then
        return;
    end if;
    return query
    with claimed as (
        update notify.queue q set run_id = this_run
        where q.id = any (ids) and (q.run_id = this_run or (select s.next_step = 'claim' from notify._state(row(q.*)) s))
        returning q.*
    )
    select q.id, q.tenant_id, q.lane, q.due_at, q.created_at, coalesce(q.first_due_at, q.due_at),
        q.attempts, coalesce(jsonb_array_length(q.tries), 0), coalesce(date_part('epoch', now() - (q.tries -> -1 ->> 'at')::timestamptz), 0),
        q.optional, q.maybe_duplicate, q.urgent or q.step > 0, coalesce(q.address, '') collate "default",
        date_part('epoch', least(greatest(coalesce(q.expires_at, 'infinity'), now()), now() + interval '24 hours') - now())::integer,
        case when q.kind_id is null then '' else (select k.name collate "default" from notify._kind(q.kind_id) k) end,
        case when q.channel = 'email' then '' else coalesce(checked.contact_id, '') end collate "default",
        case when q.channel <> 'email' and checked.contact_tenant_id <> q.tenant_id and (select notify._shared_tenant()) is null
            then (select t.name collate "default" from notify.tenant t where t.id = checked.contact_tenant_id) else '' end,
        coalesce(checked.locale, ''), coalesce(q.notification_id, 0),
        coalesce(checked.obstacle, ''), coalesce(notify._consequence(checked.obstacle), ''),
        coalesce(octet_length(c.secret), octet_length(array_to_string(q.field_values, '')), 0),
        case when octet_length(array_to_string(coalesce(q.field_values, c.field_values), '')) <= inline_bytes
            then coalesce(q.field_values, c.field_values) end,
        coalesce(c.template_id, 0), coalesce(c.format, 0::smallint),
        case when octet_length(c.secret) <= inline_bytes then c.secret end, c.key_id,
        coalesce(q.subscription_id, 0), s.secret, s.key_id, q.contact_ref
    from claimed q
    cross join lateral (select * from notify._obstacle(row(q.*)) offset 0) checked
    left join lateral notify._content(q.notification_id) c on true
    left join lateral notify._live_subscription(q.subscription_id) s on true;
end $$;

-- Which of a run's claims may no longer be sent.
create or replace function notify._recheck(this_run bigint, ids bigint[]) returns bigint[]
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
declare
    id_set constant int8multirange := notify._as_spans(ids);
begin
    return array(
        select unnest(ids)
        except
        select id from notify._obstacles(ids) where obstacle is null
        except
        select e.id from notify.bundle b, notify._bundle_entries(b) e,
            notify._as_queued(e.id, b.batch_id, b.tenant_id, b.kind_id, b.optional, e.contact_ref, e.address) q, notify._obstacle(q) c
        where b.run_id = this_run and b.id_span && id_set and e.id <@ id_set and c.obstacle is null);
end $$;
