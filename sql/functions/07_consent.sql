-- Opt-outs and preferences, as an application sets them.

-- Stops one kind's optional mail to these addresses or, without a kind, all of it.
create or replace function notify.stop_mail(tenant integer, addresses text[], kind integer) returns void
language plpgsql as $$
begin
    if kind is null then
        insert into notify.opt_out (tenant_id, address) select tenant, unnest(addresses) on conflict do nothing;
        update notify.opt_out set except_kinds = '{}' where tenant_id = tenant and address = any (addresses) and except_kinds <> '{}';
    else
        insert into notify.kind_opt_out (tenant_id, address, kind_id) select tenant, unnest(addresses), kind on conflict do nothing;
    end if;
end $$;

create or replace function notify.set_unsubscribed(tenant text, email text, unsubscribed boolean default true)
returns void language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    normal text := notify.valid_address(email);
begin
    if unsubscribed is null then
        perform notify.bad_input('unsubscribed must be true or false');
    elsif unsubscribed then
        perform notify.stop_mail(notify.ensure_tenant(tenant), array[normal], null);
    else
        delete from notify.opt_out where tenant_id = (select t.id from notify.tenant t where t.name = tenant) and address = normal;
        delete from notify.kind_opt_out where tenant_id = (select t.id from notify.tenant t where t.name = tenant) and address = normal;
    end if;
end $$;

-- channels is the chain in order. Empty turns the kind off, and null goes back to its recommendation.
create or replace function notify.set_preference(tenant text, contact text, kind text, channels text[])
returns void language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    person notify.contact := notify.find_contact(tenant, contact);
    chosen integer := (notify.find_kind(kind)).id;
begin
    if channels is null then
        delete from notify.preference where contact_ref = person.ref and kind_id = chosen;
    else
        insert into notify.preference values (person.ref, chosen, notify.valid_channels(kind, channels))
        on conflict (contact_ref, kind_id) do update set channels = excluded.channels;
    end if;
    if 'email' = any (channels) then
        delete from notify.kind_opt_out where (tenant_id, address, kind_id) = (person.tenant_id, person.email, chosen);
    end if;
end $$;
