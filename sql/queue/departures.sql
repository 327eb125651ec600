-- A person leaves a workspace. As with cancelling, the call only leaves marks: one for each message that may be on its way to them.

-- Returns whether they were a member.
create or replace function notify._leave(workspace integer, person bigint) returns boolean
language plpgsql as $$
begin
    with marked as (
        insert into notify.departure (contact_ref, origin)
        select person, origin from notify.queue where contact_ref = person and tenant_id = workspace
        union
        select person, -id from notify.batch where tenant_id = workspace and finished_at is null and state <> 'draft'
        returning origin
    )
    -- This also takes an item out of a digest that is being folded just now.
    insert into notify.cancellation select origin, person from marked where origin > 0;

    delete from notify.membership
    where contact_ref = person and group_id = any (array(select id from notify.contact_group where tenant_id = workspace));
    return found;
end $$;

-- Ends what batches still hold for those who have left, and forgets the marks with nothing more to stop. Returns how many that was.
create or replace function notify._settle_departures(most integer) returns integer
language plpgsql as $$
declare
    pending constant notify.departure[] := array(select d from notify.departure d order by d.id limit most);
    settled integer;
begin
    if pending = '{}' then
        return 0;
    end if;
    perform notify._take_out_of_pages('{}', array(select contact_ref from unnest(pending) where origin < 0));
    perform notify._finish_alike(notify._lock_idle(array(
        select q.id from unnest(pending) d, notify._queued_for(d.contact_ref, d.origin) q where d.origin < 0)), 'cancelled', 'contact_removed');
    delete from notify.departure where id = any (array(
        select d.id from unnest(pending) d where not exists (select from notify._queued_for(d.contact_ref, d.origin))));
    get diagnostics settled = row_count;
    return settled;
end $$;
