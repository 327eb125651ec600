-- Finding deliveries.

-- Ids or refs as a set, which a page's span is tested against in one search.
create or replace function notify._as_spans(numbers bigint[]) returns int8multirange
language sql immutable as $$
    select range_agg(int8range(n, n + 1)) from unnest(numbers) n
$$;

-- The deliveries to an address. Only a batch's unfinished rows take a scan, so that is made only while there are any.
create or replace function notify._deliveries_to(wanted text) returns bigint[]
language sql stable as $$
    select array(
        select id from notify.history where address = wanted
        union all
        select id from notify.queue where batch_id is null and address = wanted
        union all
        select id from notify.queue
        where batch_id is not null and address = wanted and exists (select from notify.batch where finished_at is null and state <> 'draft')
        union all
        select e.id from notify.page p, notify._page_entries(p, p.size - p.taken) e where wanted = any (p.addresses) and e.address = wanted
        union all
        select b.ids[array_position(b.addresses, wanted collate "C")] from notify.bundle b where wanted = any (b.addresses))
$$;

-- A batch's rows in the queue, which sit in two partial indexes.
create or replace function notify._batch_queue(this_batch bigint) returns setof notify.queue
language sql stable as $$
    select q.* from notify.known_channel c, lateral (
        select * from notify.queue where ready and channel = c.name and lane = this_batch offset 0) q
    union all
    select * from notify.queue where not ready and batch_id = this_batch
$$;

create or replace function notify._batch_has_work(this_batch bigint) returns boolean
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    return exists (select from notify.page where batch_id = this_batch) or exists (select from notify.bundle where batch_id = this_batch)
        or exists (select from notify._batch_queue(this_batch));
end $$;

-- How many deliveries a batch has outside the history.
create or replace function notify._batch_unfinished_count(this_batch bigint) returns bigint
language sql stable as $$
    select (select count(*) from notify._batch_queue(this_batch))
        + (select coalesce(sum(unsent), 0) from notify.bundle where batch_id = this_batch)
        + (select coalesce(sum(cardinality(array_remove(contact_refs[taken + 1:], null))), 0) from notify.page where batch_id = this_batch)
$$;
