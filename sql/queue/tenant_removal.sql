-- Erasing a whole tenant. Its opt-outs and suppressions stay, so that nobody is mailed again by mistake.

-- Stops a tenant's mail and frees its name at once. notify._erase_tenant then does the rest. Returns the tenant's id.
create or replace function notify._begin_tenant_removal(tenant text) returns integer
language plpgsql as $$
declare
    removed constant integer := notify._find_tenant(tenant);
begin
    perform notify._require_no_workspaces(removed);
    insert into notify.tenant_removal (tenant_id, horizon) values (removed, pg_current_xact_id()::xid) on conflict do nothing;
    if found then
        insert into notify.former_tenant values (sha256(convert_to(tenant, 'UTF8')), removed)
        on conflict (name_digest) do update set tenant_id = excluded.tenant_id;
    end if;
    update notify.tenant set name = '(being removed, ' || id || ')', paused = true, shared = false where id = removed;
    update notify.batch set state = 'cancelled', cancelled_at = now() where tenant_id = removed and state in ('active', 'paused');
    return removed;
end $$;

-- Gives a tenant that comes back under its name its opt-outs and its links.
create or replace function notify._restore_opt_outs(tenant text, created integer) returns void
language sql as $$
    with former as (
        delete from notify.former_tenant where name_digest = sha256(convert_to(tenant, 'UTF8')) returning tenant_id
    ), by_kind as (
        update notify.kind_opt_out o set tenant_id = created from former where o.tenant_id = former.tenant_id
    ), on_contacts as (
        update notify.contact_opt_out o set tenant_id = created from former where o.tenant_id = former.tenant_id
    ), earlier_ids as (
        update notify.former_tenant_id f set tenant_id = created from former where f.tenant_id = former.tenant_id
    ), last_id as (
        insert into notify.former_tenant_id select tenant_id, created from former
    )
    update notify.opt_out o set tenant_id = created from former where o.tenant_id = former.tenant_id
$$;

-- Deletes some of a tenant's unsent work, and returns how much. What a drain holds is cancelled, and ends in the history.
create or replace function notify._erase_tenant_queue(tenant integer, most integer) returns integer
language plpgsql as $$
declare
    erased integer;
begin
    with gone as (
        delete from notify.page where first_id = any (array(
            select first_id from notify.page where tenant_id = tenant limit most / 100 + 1 for update skip locked))
        returning size - taken as people
    )
    select coalesce(sum(people), 0) into erased from gone;
    with gone as (
        delete from notify.queue where id = any (array(
            select id from notify._queue where tenant_id = tenant and next_step <> 'record' limit most for update skip locked))
        returning notification_id
    ), texts as (
        delete from notify.content where id in (select notification_id from gone)
    )
    select erased + count(*) into erased from gone;
    if erased = 0 then
        perform notify._request_cancel(array(select id from notify.queue where tenant_id = tenant));
    end if;
    return erased;
end $$;

-- Deletes some of a tenant's contacts, and returns how many. Other tenants' batches may have been for them too.
create or replace function notify._erase_tenant_contacts(tenant integer, most integer) returns integer
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    refs constant bigint[] := array(select ref from notify.contact where tenant_id = tenant order by id limit most);
    ids bigint[];
begin
    delete from notify.contact where ref = any (refs);
    delete from notify.preference where contact_ref = any (refs);
    delete from notify.contact_opt_out where contact_ref = any (refs);
    delete from notify.subscription where contact_ref = any (refs);
    perform notify._take_out_of_pages('{}', refs);
    ids := array(select id from notify.history where contact_ref = any (refs));
    perform notify._erase_history(ids), notify._delete_finished_content(ids);
    insert into notify.erasure (contact_ref, tenant_id)
    select distinct contact_ref, tenant from notify.queue where contact_ref = any (refs) on conflict do nothing;
    return cardinality(refs);
end $$;

-- One step of a tenant's removal. A pass over its rows that began while a drain or an older transaction
-- could still add some is repeated, once they cannot. A step that meets a locked row leaves the rest to a later sweep.
create or replace function notify._erase_tenant(tenant integer, most integer, out erased integer, out more boolean)
language plpgsql set jit = off set plan_cache_mode = force_custom_plan set lock_timeout = '250ms' as $$
declare
    removal notify.tenant_removal;
    last_id bigint;
begin
    erased := 0;
    select * into removal from notify.tenant_removal where tenant_id = tenant for update;
    more := found;
    if not more then
        return;
    end if;
    if removal.after_id is null then
        removal.is_last := not (notify._oldest_open_transaction() >= age(removal.horizon)) is true;
        erased := notify._erase_tenant_queue(tenant, most);
        removal.is_last := removal.is_last and not exists (select from notify.queue where tenant_id = tenant)
            and not exists (select from notify.page where tenant_id = tenant)
            and not exists (select from notify.bundle where tenant_id = tenant);
        more := erased > 0 or removal.is_last or removal.passes = 0;
        update notify.tenant_removal set after_id = 0, is_last = removal.is_last where tenant_id = tenant and more and erased = 0;
        return;
    end if;

    with page as (
        select id, tenant_id from notify.history where id > removal.after_id order by id limit most * 2
    ), gone as (
        delete from notify.history where id = any (array(select id from page where tenant_id = tenant)) returning notification_id
    ), texts as (
        delete from notify.content where id = any (array(select notification_id from gone))
    )
    select (select max(id) from page), (select count(*) from gone) into last_id, erased;
    if last_id is not null then
        update notify.tenant_removal set after_id = last_id where tenant_id = tenant;
        return;
    end if;

    delete from notify.membership where ctid = any (array(
        select ctid from notify.membership where group_id = any (array(select id from notify.contact_group where tenant_id = tenant))
            limit most * 5));
    if found then
        return;
    end if;
    erased := notify._erase_tenant_contacts(tenant, most);
    if erased > 0 then
        return;
    elsif not removal.is_last then
        update notify.tenant_removal set after_id = null, passes = passes + 1 where tenant_id = tenant;
        return;
    end if;
    delete from notify.contact_group where tenant_id = tenant;
    delete from notify.content where id in (select -id from notify.batch where tenant_id = tenant);
    delete from notify.batch where tenant_id = tenant;
    delete from notify.refused_sender where tenant_id = tenant;
    delete from notify.daily_use where tenant_id = tenant;
    delete from notify.tenant_removal where tenant_id = tenant;
    delete from notify.tenant t where t.id = tenant;
    more := false;
exception when lock_not_available then
    erased := 0;
    more := false;
end $$;
