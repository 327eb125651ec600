-- Opt-outs and preferences.

-- For an application's own settings page. channels are those that are tried: the required ones, and then the chain.
create or replace function notify.settings(tenant text, contact text)
returns table (kind text, label text, description text, required text[], channels text[], blocked text, meta jsonb)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    person constant notify.contact := notify._find_contact(tenant, contact);
    locales constant text[] := array[left(person.attributes ->> 'locale', 40),
        (select t.locale from notify._identities t where t.id = coalesce(person.tenant_id, notify._shared_tenant()))];
begin
    return query
    select k.name collate "default", notify._kind_text(k, 'label', locales), notify._kind_text(k, 'description', locales), k.required::text[],
        (k.required || array(select wanted from unnest(chain.channels) wanted where wanted <> all (k.required)))::text[],
        block.reason, k.meta
    from notify.kind k, notify._chain(person.ref, k.id, k.recommended) chain,
        notify._email_block(person.tenant_id, person, person.email, k.id, 'email' <> all (k.required)) block
    where k.active order by k.name;
end $$;

-- channels is the chain in order. Empty turns the kind off, and null goes back to its recommendation.
create or replace function notify.set_preference(tenant text, contact text, kind text, channels text[])
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    person notify.contact := notify._find_contact(tenant, contact);
    chosen integer := (notify._find_kind(kind)).id;
begin
    if channels is null then
        delete from notify.preference where contact_ref = person.ref and kind_id = chosen;
    else
        insert into notify.preference values (person.ref, chosen, notify._valid_channels(kind, channels))
        on conflict (contact_ref, kind_id) do update set channels = excluded.channels;
    end if;
    if 'email' = any (channels) then
        perform notify._lift_kind(array[person.tenant_id, notify._home(person.tenant_id)], person.ref, person.email, chosen);
    end if;
end $$;

create or replace function notify.set_unsubscribed(tenant text, email text, unsubscribed boolean default true)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    normal text := notify._valid_address(email);
begin
    if unsubscribed is null then
        perform notify._bad_input('unsubscribed must be true or false');
    elsif unsubscribed then
        perform notify._stop_mail(notify._ensure_tenant(tenant), array[normal], null);
    else
        perform notify._lift_all(t.id, normal) from notify.tenant t where t.name = tenant;
    end if;
end $$;

create or replace function notify.unsubscribe(token text) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
    link constant notify.link := notify._read_link(token);
begin
    perform notify._stop_by_link(link, link.kind_id);
end $$;
