-- Erasing a removed contact's data. The call that removes them does what it can without waiting for anyone, and
-- leaves a row in notify.erasure. From then on the check before sending stops their mail, and the sweep does the rest.

-- Their deliveries, finished or not, but for those in pages and bundles.
create or replace function notify._deliveries_of(removed notify.erasure) returns table (id bigint, notification_id bigint, is_queued boolean)
language sql stable as $$
    select id, notification_id, true from notify.queue where contact_ref = removed.contact_ref
    union all
    select id, notification_id, false from notify.history where contact_ref = removed.contact_ref
    union all
    select id, notification_id, is_queued from (
        select id, notification_id, true as is_queued, contact_ref, tenant_id from notify.queue
        where batch_id is null and address = removed.address
        union all
        select id, notification_id, false, contact_ref, tenant_id from notify.history where address = removed.address
        offset 0) bare
    where contact_ref = 0 and id <= removed.last_id and (tenant_id = removed.tenant_id or removed.tenant_id = notify._shared_tenant())
$$;

-- Starts the erasure of a contact who has just been deleted, or with a ref that nobody has, of a bare address alone.
create or replace function notify._begin_erasure(person bigint, tenant integer, email text) returns void
language plpgsql as $$
declare
    -- No index finds a contact by address, as that would slow imports down. In a larger tenant, the sweep looks instead.
    most_to_look_at constant integer := 500;
    removed notify.erasure;
    may_be_shared boolean := false;
begin
    removed.tenant_id := tenant;
    removed.address := email;
    removed.last_id := nextval('notify.delivery_id');
    -- Without a ref, this finds only the earlier mail to the bare address. That is theirs too, unless another contact has the address.
    removed.notification_ids := array(select distinct notification_id from notify._deliveries_of(removed));
    removed.contact_ref := person;
    if removed.notification_ids = '{}' then
        removed.address := null;
    else
        select count(*) > most_to_look_at or bool_or(c.email = removed.address) into may_be_shared
        from (select c.email from notify.contact c where c.tenant_id = tenant limit most_to_look_at + 1) c;
    end if;
    insert into notify.erasure values (removed.*);

    if may_be_shared then
        removed.address := null;
    end if;
    perform notify._erase_belongings(person, tenant), notify._erase_deliveries(removed);
end $$;

-- Cancels a removed contact's queued deliveries and erases their data from the history. Returns whether it got to all.
-- It runs inside applications' transactions, so it passes over whatever a drain holds, or has changed since their snapshot.
create or replace function notify._erase_deliveries(removed notify.erasure) returns boolean
language plpgsql as $$
declare
    ids bigint[];
    queued bigint[];
begin
    select array_agg(id), array_agg(id) filter (where is_queued) into ids, queued from notify._deliveries_of(removed);
    if queued is not null then
        -- This takes all or none. A drain that holds one step of a chain would otherwise wait for its fallback.
        begin
            if cardinality(notify._lock_idle(queued)) < cardinality(queued) then
                raise lock_not_available;
            end if;
            perform notify._finish_alike(queued, 'cancelled', 'contact_removed');
            queued := null;
        exception when lock_not_available or serialization_failure then
            null;
        end;
    end if;
    return (ids is null or notify._erase_history(ids)) and queued is null;
end $$;

-- Returns whether it got to every row. One that is erased already is not written again.
create or replace function notify._erase_history(ids bigint[]) returns boolean
language plpgsql as $$
begin
    ids := array(
        select id from notify.history
        where id = any (ids) and (num_nonnulls(address, key, field_values, tries, provider_detail) > 0 or status = 'failed' and reason <> 'erased'));
    if ids = '{}' then
        return true;
    end if;
    begin
        with erased as (
            update notify.history
            set address = null, key = null, field_values = null, tries = null, provider_detail = null,
                reason = case when status = 'failed' then 'erased' else reason end
            where id = any (array(select id from notify.history where id = any (ids) for update skip locked))
            returning id
        )
        select array(select unnest(ids) except select id from erased) into ids;
    exception when serialization_failure then
        null;
    end;
    return ids = '{}';
end $$;

create or replace function notify._erase_belongings(person bigint, tenant integer) returns void
language plpgsql as $$
begin
    if tenant = notify._shared_tenant() then
        delete from notify.membership where ctid = any (array(
            select ctid from notify.membership where contact_ref = person for update skip locked));
    else
        delete from notify.membership where ctid = any (array(
            select m.ctid from notify.membership m
            where m.contact_ref = person and m.group_id = any (array(select id from notify.contact_group where tenant_id = tenant))
            for update skip locked));
    end if;
    delete from notify.preference where ctid = any (array(select ctid from notify.preference where contact_ref = person for update skip locked));
    delete from notify.contact_opt_out where ctid = any (array(
        select ctid from notify.contact_opt_out where contact_ref = person for update skip locked));
end $$;

-- Its age, or null if there is none but our own.
create or replace function notify._oldest_open_transaction() returns integer
language sql as $$
    select max(greatest(age(backend_xid), age(backend_xmin))) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid() and backend_type is distinct from 'autovacuum worker'
$$;

-- Goes on with some erasures, and returns how many made headway.
--
-- A transaction that saw the contact can still write for them after their removal. So once an erasure is settled, it
-- rests until every transaction has ended that was open when a sweep first saw it, and then gets one last pass.
create or replace function notify._finish_erasures(most integer) returns integer
language plpgsql as $$
declare
    oldest_open integer;
    pending notify.erasure[];
    removed notify.erasure;
    texts bigint[];
    is_done boolean;
    headway integer := 0;
begin
    if not exists (select from notify.erasure) then
        return 0;
    end if;
    oldest_open := coalesce(notify._oldest_open_transaction(), -1);
    pending := array(
        select e from notify.erasure e where e.is_settled is not true or oldest_open < age(e.horizon)
        order by e.horizon is not null, age(e.horizon) desc limit most for update skip locked);
    if pending = '{}' then
        return 0;
    end if;
    perform notify._take_out_of_pages('{}', array(select contact_ref from unnest(pending)));
    -- A removal that has come since the first look may have transactions older than itself.
    oldest_open := greatest(oldest_open, notify._oldest_open_transaction());
    pending := notify._without_shared_addresses(pending);

    foreach removed in array pending loop
        perform notify._erase_belongings(removed.contact_ref, removed.tenant_id);
        delete from notify.subscription where contact_ref = removed.contact_ref;
        texts := array(
            select notification_id from notify._deliveries_of(removed)
            union
            select h.id from unnest(removed.notification_ids) bare (id), notify._finished(bare.id) h where h.address is null);
        is_done := notify._erase_deliveries(removed);
        -- A delivery that a run holds may still need its text, and a digest that of its items.
        if not exists (select from notify._deliveries_of(removed) where is_queued) then
            perform notify._delete_content(texts);
        end if;

        if is_done and (oldest_open = -1 or oldest_open < age(removed.horizon)) then
            delete from notify.erasure where contact_ref = removed.contact_ref;
        elsif is_done is distinct from removed.is_settled then
            update notify.erasure set horizon = coalesce(horizon, pg_current_xact_id()::xid), is_settled = is_done
            where contact_ref = removed.contact_ref;
        else
            continue;
        end if;
        headway := headway + 1;
    end loop;
    if headway > 0 then
        perform notify._forget_removed_contacts(array(select distinct tenant_id from unnest(pending)));
    end if;
    return headway;
end $$;

-- Mail to a bare address is not the removed contact's alone if another contact has that address.
create or replace function notify._without_shared_addresses(pending notify.erasure[]) returns notify.erasure[]
language plpgsql as $$
declare
    refs constant bigint[] := array(select contact_ref from unnest(pending));
begin
    update notify.erasure set address = null where contact_ref = any (array(
        select e.contact_ref from unnest(pending) e where (e.address is not null and (e.tenant_id, e.address) in (
            select c.tenant_id, c.email from notify.contact c
            where c.tenant_id = any (array(select tenant_id from unnest(pending) where address is not null))
                and (c.email in (select address from unnest(pending))) is true)) is true));
    return array(select e from notify.erasure e where e.contact_ref = any (refs));
end $$;

-- Removes the contacts at an address, the mail to it without a contact, and its traces in the mail of those who have since moved.
-- The shared tenant stands for all. A workspace erases its own mail, and the people only leave it.
create or replace function notify._erase_address(given text, tenant integer, out address text, out contacts integer, out deliveries integer)
language plpgsql as $$
#variable_conflict use_variable
declare
    ids bigint[];
begin
    address := notify._valid_address(given);
    tenant := nullif(tenant, notify._shared_tenant());
    ids := notify._deliveries_to(address);
    ids := array(select d.id from notify._delivery_rows d
        where d.id = any (ids) and d.id_span && (select notify._as_spans(ids)) and (tenant is null or d.tenant_id = tenant));
    deliveries := cardinality(ids);
    select count(*) filter (where notify.remove_contact(t.name, c.id)) into contacts
    from notify._contacts_at(address, notify._home(tenant)) c join notify.tenant t on t.id = coalesce(tenant, c.tenant_id);

    perform notify._take_out_of_pages(ids, '{}');
    perform notify._begin_erasure(nextval('notify.contact_ref_seq'), d.tenant_id, address)
    from notify.queue d where d.id = any (ids) and d.contact_ref = 0 group by d.tenant_id;
    -- Mail that its call sent to this very address must not follow the contact.
    insert into notify.cancellation
    select q.notification_id, q.contact_ref from notify.queue q, notify._content(q.notification_id) n where q.id = any (ids) and n.has_own_address;
    update notify.queue q set address = c.email, field_values = array_replace(q.field_values, address, coalesce(c.email, ''))
    from notify.contact c
    where c.ref = q.contact_ref and q.id = any (array(select unnest(notify._lock_idle(ids))))
        and (not q.ready or q.batch_id is null and c.email is not null);
    perform notify._erase_history(ids), notify._delete_finished_content(ids);
end $$;

-- Deletes the text of these finished deliveries, unless their notification or the digest that carries it is still queued.
create or replace function notify._delete_finished_content(ids bigint[]) returns void
language plpgsql as $$
begin
    perform notify._delete_content(array(
        select h.notification_id from notify.history h
        where h.id = any (ids) and not exists (select from notify._queued_for(h.contact_ref, coalesce(h.digest_id, h.notification_id)))));
end $$;
