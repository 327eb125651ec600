-- Recording and lifting opt-outs. An opt-out belongs to an address, and a contact who moves takes a copy along.

-- Stops one kind's optional mail to these addresses or, without a kind, all of it.
create or replace function notify._stop_mail(tenant integer, addresses text[], kind integer) returns void
language plpgsql as $$
begin
    if kind is null then
        insert into notify.opt_out (tenant_id, address) select tenant, unnest(addresses) on conflict do nothing;
        update notify.opt_out set except_kinds = '{}', is_bounce = false
        where tenant_id = tenant and address = any (addresses) and (except_kinds <> '{}' or is_bounce);
    else
        insert into notify.kind_opt_out (tenant_id, address, kind_id) select tenant, unnest(addresses), kind on conflict do nothing;
    end if;
end $$;

-- For addresses that bounce, says a tenant's own file.
create or replace function notify._stop_bouncing_mail(tenant integer, addresses text[]) returns void
language sql as $$
    insert into notify.opt_out as o (tenant_id, address, is_bounce) select distinct tenant, unnest(addresses), true
    on conflict (tenant_id, address) do update set except_kinds = '{}' where o.except_kinds <> '{}'
$$;

-- Keeps an opt-out on a contact. Of two from all mail, only the exceptions that both make are left.
create or replace function notify._keep_opt_out(person notify.contact, tenant integer, kind integer, exceptions integer[]) returns void
language sql as $$
    insert into notify.contact_opt_out as o (contact_ref, tenant_id, kind_id, except_kinds, home_id, address)
    values (person.ref, tenant, coalesce(kind, 0), exceptions, person.tenant_id, person.email)
    on conflict (contact_ref, tenant_id, kind_id) do update
    set except_kinds = array(select unnest(o.except_kinds) intersect select unnest(excluded.except_kinds))
$$;

-- Nothing is written to the new address, which may be somebody else's too.
create or replace function notify._follow_move() returns trigger
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    update notify.contact_opt_out set address = new.email where contact_ref = new.ref;
    perform notify._keep_opt_out(new, o.tenant_id, o.kind_id, o.except_kinds) from (
        select tenant_id, null::integer as kind_id, except_kinds from notify.opt_out where address = old.email and not is_bounce
        union all
        select tenant_id, kind_id, '{}' from notify.kind_opt_out where address = old.email
        union all
        select new.tenant_id, null, '{}' from notify.suppression where address = old.email and (reason = 'complained' or hides_complaint)) o;
    return null;
end $$;

create or replace trigger follow_move after update of email on notify.contact
for each row when (old.email is distinct from new.email) execute function notify._follow_move();

-- For an opt-out that comes from mail to an address which the contact may have left. Without a tenant, it is from their own.
-- The lock makes it wait for a move that is under way, which would otherwise miss it.
create or replace function notify._stop_mail_if_moved(person bigint, mailed text, tenant integer, kind integer, exceptions integer[] default '{}')
returns void language plpgsql as $$
declare
    present notify.contact;
begin
    select * into present from notify.contact where ref = person for share;
    if found and present.email is distinct from mailed then
        perform notify._keep_opt_out(present, coalesce(tenant, present.tenant_id), kind, exceptions);
    end if;
end $$;

-- Lifts a person's opt-outs from one kind. One from all mail stays.
create or replace function notify._lift_kind(tenants integer[], person bigint, email text, kind integer) returns void
language sql as $$
    delete from notify.kind_opt_out where address = email and tenant_id = any (tenants) and kind_id = kind;
    delete from notify.contact_opt_out where contact_ref = person and tenant_id = any (tenants) and kind_id = kind;
$$;

-- Lifts every opt-out of an address, and of the contacts who have it now.
create or replace function notify._lift_all(tenant integer, email text) returns void
language sql as $$
    delete from notify.opt_out where tenant_id = tenant and address = email;
    delete from notify.kind_opt_out where tenant_id = tenant and address = email;
    delete from notify.contact_opt_out where tenant_id = tenant and address = email;
$$;
