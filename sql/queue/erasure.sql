-- Erasing a removed contact's data.

-- Their deliveries, finished or not, but for those in pages.
create or replace function notify._deliveries_of(removed notify.erasure) returns table (id bigint, queued boolean)
language sql stable as $$
    select id, true from notify.queue where contact_ref = removed.contact_ref
    union all
    select id, false from notify.history where contact_ref = removed.contact_ref
    union all
    select id, finished_at is null from notify._delivery_rows
    where contact_ref = 0 and batch_id is null and address = removed.address and tenant_id = removed.tenant_id and id <= removed.last_id
$$;

-- Cancels a removed contact's queued deliveries and erases their data from the history. Returns
-- whether none is left queued. It runs inside applications' transactions, so if a drain is at any of
-- the rows it lets go of them all, and leaves them to the check before sending and to the sweep.
create or replace function notify._erase_deliveries(removed notify.erasure) returns boolean
language plpgsql as $$
declare
    ids bigint[];
    queued_ids bigint[];
begin
    select array_agg(id), array_agg(id) filter (where queued) into ids, queued_ids from notify._deliveries_of(removed);
    if queued_ids is not null then
        begin
            if (select count(*) filter (where not held) from (
                select claimed or attempt_key is not null as held from notify._work where id = any (queued_ids) for update skip locked
            ) locked) < cardinality(queued_ids) then
                raise lock_not_available;
            end if;
            perform notify._end_deliveries(queued_ids, 'cancelled', 'contact_removed');
            queued_ids := null;
        exception when lock_not_available then
            null;
        end;
    end if;
    perform notify._erase_history(ids);
    return queued_ids is null;
end $$;

-- The text of a notification that is still queued is left to the drain, which would wait for its lock.
create or replace function notify._erase_history(ids bigint[]) returns void
language sql as $$
    with erased as (
        update notify.history
        set address = null, key = null, field_values = null, tries = null, provider_detail = null,
            reason = case when status = 'failed' then 'erased' else reason end
        where id = any (array(select id from notify.history where id = any (ids) for update skip locked))
        returning contact_ref, notification_id, coalesce(digest_id, notification_id) as carrier
    )
    delete from notify.content where id = any (array(
        select e.notification_id from erased e
        where not exists (select from notify.queue q where q.contact_ref = e.contact_ref and q.origin = e.carrier offset 0)))
$$;

create or replace function notify._erase_belongings(person bigint, tenant integer) returns void
language sql as $$
    delete from notify.membership
    where contact_ref = person and group_id = any (array(select id from notify.contact_group where tenant_id = tenant));
    delete from notify.preference where contact_ref = person;
    delete from notify.subscription where contact_ref = person;
$$;

-- Its age, or null if there is none but our own.
create or replace function notify._oldest_open_transaction() returns integer
language sql as $$
    select max(greatest(age(backend_xid), age(backend_xmin))) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid() and backend_type is distinct from 'autovacuum worker'
$$;

-- Finishes some of the erasures that applications began, and returns how many made headway.
--
-- A transaction that saw the contact can still write for them after their removal. So an erasure is
-- repeated until every transaction that was open when a sweep first saw it has ended.
create or replace function notify._finish_erasures(most integer) returns integer
language plpgsql set jit = off as $$
declare
    pending notify.erasure[];
    removed notify.erasure;
    shared bigint[];
    oldest_open integer;
    headway integer := 0;
begin
    perform notify._recover_runs();
    pending := array(select e from notify.erasure e order by age(e.horizon) desc nulls first limit most for update skip locked);
    if pending = '{}' then
        return 0;
    end if;
    oldest_open := notify._oldest_open_transaction();

    perform notify._take_out_of_pages('{}', array(select contact_ref from unnest(pending)));
    -- Mail to a bare address is not theirs alone if another contact has that address.
    shared := array(
        select e.contact_ref from unnest(pending) e where (e.tenant_id, e.address) in (
            select c.tenant_id, c.email from notify.contact c
            where c.tenant_id = any (array(select tenant_id from unnest(pending) where address is not null))
                and c.email in (select address from unnest(pending))));
    update notify.erasure set address = null where contact_ref = any (shared);
    foreach removed in array pending loop
        removed.address := case when removed.contact_ref <> all (shared) then removed.address end;
        perform notify._erase_belongings(removed.contact_ref, removed.tenant_id);
        if notify._erase_deliveries(removed) and (oldest_open is null or oldest_open < age(removed.horizon)) then
            delete from notify.erasure where contact_ref = removed.contact_ref;
            headway := headway + 1;
        elsif removed.horizon is null then
            update notify.erasure set horizon = pg_current_xact_id()::xid where contact_ref = removed.contact_ref;
            headway := headway + 1;
        end if;
    end loop;
    if headway > 0 then
        perform notify._forget_removed_contacts(array(select distinct tenant_id from unnest(pending)));
    end if;
    return headway;
end $$;

-- Removes the contacts at an address, the mail to it without a contact, and its traces in the mail of those who have since moved.
create or replace function notify._erase_address(given text, tenant integer, out address text, out contacts integer, out deliveries integer)
language plpgsql as $$
#variable_conflict use_variable
declare
    ids bigint[];
    bare notify.erasure;
begin
    address := notify._valid_address(given);
    ids := notify._deliveries_to(address);
    ids := array(select d.id from notify._delivery_rows d
        where d.id = any (ids) and d.id_span && (select notify._as_spans(ids)) and (tenant is null or d.tenant_id = tenant));
    deliveries := cardinality(ids);
    select count(notify.remove_contact(t.name, c.id)) into contacts
    from notify._contacts_at(address, tenant) c join notify.tenant t on t.id = c.tenant_id;

    perform notify._take_out_of_pages(ids, '{}');
    for bare in
        -- A ref that no contact has makes it an erasure of the address alone.
        select nextval('notify.contact_ref_seq'), d.tenant_id, address, nextval('notify.delivery_id')
        from notify.queue d where d.id = any (ids) and d.contact_ref = 0 group by d.tenant_id
    loop
        insert into notify.erasure values (bare.*);
        perform notify._erase_deliveries(bare);
    end loop;
    update notify.queue q set address = c.email, field_values = array_replace(q.field_values, address, coalesce(c.email, ''))
    from notify.contact c
    where c.ref = q.contact_ref
        and q.id = any (array(select w.id from notify._work w where w.id = any (ids) and not w.claimed for update skip locked))
        and q.attempt_key is null and (not q.ready or q.batch_id is null and c.email is not null);
    perform notify._erase_history(ids);
end $$;
