-- Look-ups by one key, which the planner inlines. planner.sql explains their `offset 0`.

create or replace function notify._contact(person bigint) returns setof notify.contact
language sql stable as $$
    select * from notify.contact where ref = person offset 0
$$;

create or replace function notify._kind(wanted integer) returns setof notify.kind
language sql stable as $$
    select * from notify.kind where id = wanted offset 0
$$;

create or replace function notify._content(notification bigint) returns setof notify.content
language sql stable as $$
    select * from notify.content where id = notification offset 0
$$;

create or replace function notify._cancellations(notification bigint) returns setof notify.cancellation
language sql stable as $$
    select * from notify.cancellation where notification_id = notification offset 0
$$;

-- One message's deliveries to one person. A message is a notification's id, or minus a batch's.
create or replace function notify._queued_for(person bigint, message bigint) returns setof notify.queue
language sql stable as $$
    select * from notify.queue where contact_ref = person and origin = message offset 0
$$;

create or replace function notify._finished_for(person bigint, message bigint) returns setof notify.history
language sql stable as $$
    select * from notify.history where contact_ref = person and origin = message offset 0
$$;

create or replace function notify._finished(delivery bigint) returns setof notify.history
language sql stable as $$
    select * from notify.history where id = delivery offset 0
$$;

-- A lane's rows in sending order, from a head on. Of those that wait, only the ones that are due.
create or replace function notify._lane(head notify.lane_head) returns setof notify.queue
language sql stable as $$
    select * from notify.queue q
    where q.lane = head.lane and q.ready = head.ready and q.channel = head.channel and q.urgent = head.urgent
        and (q.due_at, q.id) >= (head.due_at, head.id) and q.due_at <= case when head.ready then 'infinity' else now() end
    order by q.due_at, q.id offset 0
$$;

create or replace function notify._batch_queue(this_batch bigint) returns setof notify.queue
language sql stable as $$
    select * from notify.queue where lane = this_batch offset 0
$$;

-- A batch's pages that are due, in sending order.
create or replace function notify._due_pages(this_batch bigint) returns setof notify.page
language sql stable as $$
    select * from notify.page where batch_id = this_batch and due_at <= now() order by due_at, first_id offset 0
$$;

-- Ids or refs as a set, which a page's span is tested against in one search.
create or replace function notify._as_spans(numbers bigint[]) returns int8multirange
language sql immutable as $$
    select range_agg(int8range(n, n + 1)) from unnest(numbers) n
$$;

-- The deliveries to an address. No index has the addresses of a batch's unfinished deliveries, so those are read through.
create or replace function notify._deliveries_to(wanted text) returns bigint[]
language sql stable as $$
    select array(
        select id from notify.history where address = wanted
        union all
        select id from notify.queue where batch_id is null and address = wanted
        union all
        select id from notify.queue where lane > 0 and address = wanted
        union all
        select e.id from notify.page p, notify._page_entries(p, p.size) e where wanted = any (p.addresses) and e.address = wanted
        union all
        select e.id from notify.bundle b, notify._bundle_entries(b) e where wanted = any (b.addresses) and e.address = wanted)
$$;

create or replace function notify._batch_has_work(this_batch bigint) returns boolean
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    return exists (select from notify.page where batch_id = this_batch)
        or exists (select from notify.bundle where batch_id = this_batch)
        or exists (select from notify._batch_queue(this_batch));
end $$;

-- How many deliveries a batch has outside the history.
create or replace function notify._batch_unfinished_count(this_batch bigint) returns bigint
language sql stable as $$
    select (select count(*) from notify._batch_queue(this_batch))
        + (select coalesce(sum(unsent), 0) from notify.bundle where batch_id = this_batch)
        + (select coalesce(sum(cardinality(array_remove(contact_refs[taken + 1:], null))), 0) from notify.page where batch_id = this_batch)
$$;
