-- All that is held about an address. The shared tenant stands for all, and a workspace has only its members and its own mail.

-- The contacts who have an address, or have it for their id. No tenant means all.
create or replace function notify._contacts_at(wanted text, tenant integer) returns setof notify.contact
language sql stable as $$
    select * from notify.contact where tenant is null and (email = wanted or id = wanted)
    union all
    select * from notify._people(tenant) where email = wanted or id = wanted
$$;

-- All but the deliveries, which may be too many for one value.
create or replace function notify._export_address(given text, tenant integer) returns jsonb
language plpgsql stable set timezone = 'UTC' set jit = off as $$
declare
    wanted constant text := notify._valid_address(given);
    people constant notify.contact[] := array(select c from notify._contacts_at(wanted, tenant) c);
begin
    tenant := nullif(tenant, notify._shared_tenant());
    return jsonb_build_object(
        'address', wanted,
        'contacts', array(
            select jsonb_build_object('tenant', t.name, 'id', c.id, 'email', c.email, 'name', c.name, 'attributes', c.attributes,
                'groups', notify._groups_of(coalesce(tenant, c.tenant_id), c.ref),
                'workspaces', (
                    select coalesce(jsonb_object_agg(w.name, groups), '{}') from notify.tenant w, notify._groups_of(w.id, c.ref) groups
                    where t.shared and not w.shared and (tenant is null or w.id = tenant) and groups <> '{}'),
                'preferences', (select coalesce(jsonb_object_agg(k.name, p.channels), '{}')
                    from notify.preference p join notify.kind k on k.id = p.kind_id where p.contact_ref = c.ref),
                'opt_outs', array(
                    select jsonb_build_object('tenant', s.name, 'kind', k.name, 'created_at', o.created_at)
                    from notify.contact_opt_out o
                    left join notify.tenant s on s.id = o.tenant_id left join notify.kind k on k.id = o.kind_id
                    where o.contact_ref = c.ref and (tenant is null or o.tenant_id = tenant) order by o.created_at),
                'browsers', array(
                    select jsonb_build_object('label', s.label, 'created_at', s.created_at)
                        from notify._subscriptions s where s.contact_ref = c.ref and s.expires_at > '-infinity'))
            from unnest(people) c join notify.tenant t on t.id = c.tenant_id order by t.name, c.id),
        'opt_outs', array(
            select jsonb_build_object('tenant', t.name, 'kind', k.name, 'created_at', o.created_at)
            from notify._all_opt_outs o
            left join notify.tenant t on t.id = o.tenant_id left join notify.kind k on k.id = o.kind_id
            where o.address = wanted and (tenant is null or o.tenant_id = tenant) order by o.created_at),
        'suppression', (select to_jsonb(s) - 'address' from notify.suppression s where address = wanted));
end $$;

create or replace function notify._export_deliveries(given text, tenant integer) returns setof jsonb
language plpgsql stable set timezone = 'UTC' set jit = off as $$
declare
    wanted constant text := notify._valid_address(given);
    refs constant bigint[] := array(select ref from notify._contacts_at(wanted, tenant));
    ids constant bigint[] := notify._deliveries_to(wanted);
begin
    tenant := nullif(tenant, notify._shared_tenant());
    return query
    select to_jsonb(d) - '{tenant_id,listed_tenant_id,kind_id,contact_ref,origin,attempt_key,id_span,ref_span,in_history}'::text[]
        || jsonb_build_object('tenant', t.name, 'kind', k.name, 'subject', b.subject)
    from (
        select * from notify._delivery_rows where contact_ref = any (refs) and ref_span @> any (refs)
            and (tenant_id = tenant or not (select notify._is_workspace(tenant)))
        union all
        select * from notify._delivery_rows where id = any (ids) and id_span && (select notify._as_spans(ids))
            and contact_ref <> all (refs) and (tenant is null or tenant_id = tenant)) d
    join notify.tenant t on t.id = d.listed_tenant_id
    left join notify.kind k on k.id = d.kind_id
    left join notify.batch b on b.id = d.batch_id
    order by d.id;
end $$;
