-- The page behind a link. It shows what the rules of consent and routing say of the sender's mail, and changes it with the keeper.

-- One checkbox, as store.Choice has it. An empty kind stands for everything else.
create or replace function notify._choice(link notify.link, person notify.contact, kind notify.kind, locales text[]) returns jsonb
language plpgsql stable as $$
declare
    optional constant boolean := ('email' = any (kind.required)) is not true;
    recommended constant notify.channel[] := coalesce(kind.recommended, notify._default_channels());
    chain notify.channel[];
    block text;
    note text;
begin
    select c.channels, b.reason into chain, block
    from notify._chain(link.contact_ref, kind.id, recommended) c, notify._email_block(link.sender, person, link.address, kind.id, optional) b;
    if block <> 'unsubscribed' then
        note := 'suppressed';
    elsif not optional then
        note := 'required';
    elsif 'email' <> all (recommended || chain) then
        note := 'no_email';
    elsif block is null then
        note := case when array_position(chain, 'email') > 1 then 'fallback' end;
    -- The link in a batch to all tenants has no say over the contact's own tenant.
    elsif person.tenant_id <> link.keeper then
        note := (select 'elsewhere' from notify._declined(person.tenant_id, person, link.address, kind.id) where is_declined);
    elsif link.sender <> link.keeper then
        note := (select 'workspace' from notify._declined(link.keeper, person, link.address, kind.id) where not is_declined);
    end if;
    return jsonb_build_object('kind', kind.name, 'note', note, 'on', block is null and (not optional or 'email' = any (chain)),
        'label', notify._kind_text(kind, 'label', locales), 'description', notify._kind_text(kind, 'description', locales));
end $$;

-- What the page shows, as store.MailChoices has it. Once the person has moved, it shows nothing of them.
create or replace function notify._mail_choices(token text, usual_sender text, accepted_locales text[]) returns jsonb
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
declare
    link constant notify.link := notify._read_link(token);
    keeper notify.tenant;
    person notify.contact;
    locales text[];
begin
    select * into keeper from notify.tenant where id = link.keeper and id not in (select tenant_id from notify.tenant_removal);
    select * into person from notify.contact where ref = link.contact_ref and not link.has_moved;
    locales := array_remove(array[link.locale, left(person.attributes ->> 'locale', 40),
        (select locale from notify._identities where id = link.sender)], null) || accepted_locales;
    return jsonb_build_object(
        'tenant', keeper.name, 'sender', coalesce(keeper.from_name, usual_sender), 'logo_url', keeper.logo_url, 'color', keeper.color,
        'has_namesakes', keeper.shared is not true and exists (
            select from notify.tenant t
            where t.id <> link.keeper and (keeper.from_name is null or keeper.from_name = coalesce(t.from_name, usual_sender))),
        'locales', locales, 'has_moved', link.has_moved,
        -- Only an opt-out of the address promises an end, since other contacts may have it too.
        'linked', (
            select jsonb_build_object('label', notify._kind_text(k, 'label', locales), 'stopped', o.is_stopped)
            from notify.kind k, notify._opted_out(link.keeper, link.address, k.id) o
            where k.id = link.kind_id and 'email' <> all (k.required)),
        'stopped_all', exists (
            select from notify.opt_out o
            where (o.tenant_id, o.address) = (link.keeper, link.address) and not o.is_bounce and not exists (
                select from unnest(o.except_kinds) kind, notify._opted_out(link.keeper, link.address, kind) where not is_stopped)),
        'choices', case when not link.has_moved then array(
            select notify._choice(link, person, k, locales)
            from notify.kind k, notify._chain(link.contact_ref, k.id, k.recommended) chain
            where k.id = link.kind_id or k.active and k.declaration ->> 'listed' is distinct from 'false'
                and 'email' <> all (k.required) and 'email' = any (k.recommended || chain.channels)
            order by k.id) || notify._choice(link, person, null, locales) end);
end $$;

-- Turns a kind's e-mail on, whatever had turned it off.
create or replace function notify._resume_kind(link notify.link, kind integer) returns void
language sql as $$
    select notify._lift_kind(array[link.keeper, link.sender], link.contact_ref, link.address, kind);
    update notify.opt_out set except_kinds = except_kinds || kind
    where address = link.address and tenant_id in (link.keeper, link.sender) and kind <> all (except_kinds);
    update notify.contact_opt_out set except_kinds = except_kinds || kind
    where contact_ref = link.contact_ref and tenant_id in (link.keeper, link.sender) and kind_id = 0 and kind <> all (except_kinds);
    update notify.preference set channels = channels || notify._default_channels()
    where (contact_ref, kind_id) = (link.contact_ref, kind) and 'email' <> all (channels);
$$;

-- Stops all optional mail but these kinds, which stay as they are.
create or replace function notify._stop_rest(link notify.link, kinds integer[]) returns void
language sql as $$
    select notify._stop_mail_if_moved(link.contact_ref, link.address, link.keeper, null, kinds);
    insert into notify.opt_out as o (tenant_id, address, except_kinds) values (link.keeper, link.address, kinds)
    on conflict (tenant_id, address) do update
    set is_bounce = false, except_kinds = array(select unnest(o.except_kinds) intersect select unnest(kinds));
$$;

-- Lifts the opt-outs from all mail. Those of these kinds that they stopped get an opt-out of their own, and so stay as they are.
create or replace function notify._resume_rest(link notify.link, kinds integer[]) returns void
language sql as $$
    with lifted as (delete from notify.opt_out where address = link.address and tenant_id in (link.keeper, link.sender) returning *)
    insert into notify.kind_opt_out (tenant_id, address, kind_id, created_at)
    select tenant_id, address, kind, created_at from lifted, unnest(kinds) kind where kind <> all (except_kinds) on conflict do nothing;

    with lifted as (
        delete from notify.contact_opt_out
        where contact_ref = link.contact_ref and tenant_id in (link.keeper, link.sender) and kind_id = 0 returning *)
    insert into notify.contact_opt_out (contact_ref, tenant_id, kind_id, home_id, address, created_at)
    select contact_ref, tenant_id, kind, home_id, address, created_at from lifted, unnest(kinds) kind
    where kind <> all (except_kinds) on conflict do nothing;
$$;

-- Applies a form, as store.ChoiceChanges has it. Once the person has moved, it can only turn mail off.
create or replace function notify._change_choices(token text, shown text[], turn_on text[], turn_off text[], rest boolean) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    link constant notify.link := notify._read_link(token);
    kinds constant integer[] := array(select id from notify.kind where name = any (shown));
begin
    perform notify._stop_by_link(link, k.id) from notify.kind k where k.name = any (turn_off);
    perform notify._resume_kind(link, k.id) from notify.kind k where k.name = any (turn_on) and not link.has_moved;
    if not rest then
        perform notify._stop_rest(link, kinds);
    elsif rest and not link.has_moved then
        perform notify._resume_rest(link, kinds);
    end if;
end $$;
