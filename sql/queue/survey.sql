-- How runs find work.
--
-- While an old snapshot is open, every delivery that was sent leaves a dead entry in the queue's indexes. So a
-- survey never reads an index from its start. A bookmark has the head of each lane as an earlier survey found it,
-- and the survey adds only what is new since then: the rows that later transactions placed, and those that fell due.

create or replace function notify._note_placement() returns trigger
language plpgsql as $$
begin
    new.placed_by := pg_current_xact_id();
    return new;
end $$;

create or replace trigger note_placement before update of ready, due_at, channel, urgent on notify.queue
for each row execute function notify._note_placement();

-- The rows that the bookmark may not know, up to the present snapshot. Without a bookmark, those are all that are ready or due.
create or replace function notify._news(since notify.bookmark, present pg_snapshot) returns setof notify.queue
language sql stable as $$
    select * from notify.queue where placed_by >= pg_snapshot_xmax(since.seen) and placed_by < pg_snapshot_xmax(present)
    union all
    select * from notify.queue where placed_by = any (array(
        select earlier from pg_snapshot_xip(since.seen) earlier where pg_visible_in_snapshot(earlier, present)))
    union all
    select * from notify.queue where not ready and due_at > coalesce(since.seen_at, '-infinity') and due_at <= now()
    union all
    select * from notify.queue where since.seen is null and ready
$$;

-- The first row of each lane that a drain could promote or claim now. It also moves the bookmark on.
create or replace function notify._lane_heads() returns notify.lane_head[]
language plpgsql set enable_sort = off set work_mem = '64MB' as $$
declare
    -- A bookmark is written whole, so a large one is written less often.
    rest_for_each_head constant interval := '0.2 milliseconds';
    present constant pg_snapshot := pg_current_snapshot();
    last notify.bookmark;
    news notify.lane_head[];
    has_news boolean;
    firsts notify.lane_head[];
    workable notify.lane_head[];
begin
    -- A restored row has another xmin, and its snapshot is of another server's transactions.
    select * into last from notify.bookmark b where b.xmin = b.written_by::xid order by b.written_by desc limit 1;

    select array_agg((lane, ready, channel, urgent, tenant_id, due_at, id)::notify.lane_head) filter (where ready or due_at <= now()),
        count(*) > 0
    into news, has_news
    from (
        select lane, ready, channel, urgent, min(tenant_id) as tenant_id, min(due_at) as due_at, min(id) as id
        from notify._news(last, present) group by 1, 2, 3, 4) placed;

    -- The bookmark keeps a lane's first row whatever its state, since a claim can be handed back without a trace.
    select coalesce(array_agg(first.head), '{}'),
        array_agg(case when first.is_workable then first.head else (
            select (q.lane, q.ready, q.channel, q.urgent, q.tenant_id, q.due_at, q.id)::notify.lane_head
            from notify._lane(first.head) q, notify._state(row(q.*)) s where s.next_step in ('promote', 'claim') limit 1) end)
    into firsts, workable
    from (
        select distinct on (lane, ready, channel, urgent) h as head from unnest(last.heads || news) h
        order by lane, ready, channel, urgent, due_at, id) known,
    lateral (
        select (q.lane, q.ready, q.channel, q.urgent, q.tenant_id, q.due_at, q.id)::notify.lane_head as head,
            s.next_step in ('promote', 'claim') as is_workable
        from notify._lane(known.head) q, notify._state(row(q.*)) s limit 1) first;

    -- The rows of a transaction that is still open were read too, although they could not be seen.
    has_news := has_news or exists (select from pg_snapshot_xip(present) open where open >= pg_snapshot_xmax(last.seen));
    if last.seen is null then
        delete from notify.bookmark where written_by = any (array(select written_by from notify.bookmark for update skip locked));
        insert into notify.bookmark values (pg_current_xact_id(), present, now(), firsts);
    elsif (has_news or firsts <> last.heads) and now() > last.seen_at + cardinality(firsts) * rest_for_each_head then
        update notify.bookmark b set written_by = pg_current_xact_id(), seen = present, seen_at = now(), heads = firsts
        where b.written_by = (select written_by from notify.bookmark where written_by = last.written_by for update skip locked);
    end if;
    return workable;
end $$;

-- Every lane with due work that no run holds, by channel and tenant, and within a tenant in sending order. A lane that
-- is not ready has work to promote. A batch's pages are a lane of their own, after its rows in the queue. They are
-- ready if the batch is e-mail only, since its recipients then need no routing.
create or replace function notify._survey()
returns table (channel text, tenant_id integer, lane bigint, ready boolean, urgent boolean, paged boolean,
    is_limited boolean, due_at timestamptz, id bigint)
language plpgsql set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    heads notify.lane_head[];
begin
    perform notify._recover_runs(), notify._end_canaries(), notify._settle_limits();
    heads := notify._lane_heads();
    return query
    with batches as materialized (
        select * from notify._running_batches
    ), lanes as (
        select h.channel, h.tenant_id, h.lane, h.ready, h.urgent or h.lane in (select id from batches where urgent) as urgent,
            false as paged, h.due_at, h.id
        from unnest(heads) h
        where h.due_at <= now() and (not h.ready or h.lane in (select id from batches)
            or h.lane < 0 and h.tenant_id not in (select t.id from notify.tenant t where t.paused))
        union all
        select (notify._default_channels())[1], b.tenant_id, b.id, b.is_email_only, b.urgent, true, p.due_at, p.first_id
        from batches b, lateral (select due_at, first_id from notify._due_pages(b.id) limit 1) p
    )
    select l.channel::text, l.tenant_id, l.lane, l.ready, l.urgent, l.paged,
        counted.toward_limit and l.tenant_id in (select t.id from notify.tenant t where t.daily_limit is not null),
        l.due_at, l.id
    from lanes l, lateral (select l.ready and notify._counts_toward_limit(l.channel, l.urgent) as toward_limit) counted
    where not counted.toward_limit or l.tenant_id not in (select t.id from notify._tenants_at_limit t)
    order by l.channel, l.tenant_id, l.lane > 0, l.paged, l.due_at, l.id;
end $$;

-- Whether some queued mail may have left through the backup mailer.
create or replace function notify._has_backup_doubts() returns boolean
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    return exists (select from notify.queue where with_backup);
end $$;
