-- Addresses that are blocked for every tenant.

-- A complaint stops optional e-mail only, so any other reason replaces it. A batch stays the cause,
-- and can be undone as such, only while it is the only one.
create or replace function notify._suppress(addresses text[], reasons text[], batches bigint[]) returns bigint
language sql as $$
    with added as (
        insert into notify.suppression as s (address, reason, batch_id)
        select distinct on (address) * from unnest(addresses, reasons, batches) given (address, reason, batch)
        order by address, reason = 'complained'
        on conflict (address) do update
        set reason = case when s.reason = 'complained' then excluded.reason else s.reason end, batch_id = null,
            hides_complaint = s.hides_complaint or 'complained' in (s.reason, excluded.reason)
        where (s.reason = 'complained') <> (excluded.reason = 'complained')
            or s.reason <> 'complained' and s.batch_id is not null and excluded.batch_id is null
        returning s.created_at
    )
    select count(*) from added where created_at = now()
$$;

-- Lifts the suppressions that a batch's bounces caused. Complaints are people's own word, and stay.
create or replace function notify._undo_suppressions(this_batch bigint, out removed bigint, out complaints_kept bigint)
language plpgsql as $$
begin
    delete from notify.suppression where batch_id = this_batch and reason <> 'complained';
    get diagnostics removed = row_count;
    complaints_kept := (select count(*) from notify.suppression where batch_id = this_batch);
    if removed + complaints_kept = 0 then
        perform notify._batch_tenant(this_batch);
    end if;
end $$;

-- For a drain, which must not wait for an open transaction, such as an import's. That one is suppressing the same address.
create or replace function notify._suppress_without_waiting(addresses text[], reasons text[], batches bigint[]) returns void
language plpgsql set lock_timeout = '100ms' as $$
begin
    perform notify._suppress(addresses, reasons, batches);
exception when lock_not_available then
    if cardinality(addresses) > 1 then
        perform notify._suppress_without_waiting(array[address], array[reason], array[batch])
        from unnest(addresses, reasons, batches) given (address, reason, batch);
    end if;
end $$;
