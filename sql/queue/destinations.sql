-- Giving a delivery its destination, by the contact's address, browsers and preferences as they are now.

-- Replaces each unrouted row by its deliveries. Returns how many were skipped.
create or replace function notify._route_rows(ids bigint[]) returns integer
language plpgsql as $$
declare
    sharing constant bigint[] := notify._sharing_addresses(ids);
    unrouted notify.unrouted[];
begin
    with gone as (delete from notify.queue where id = any (ids) returning *)
    select array_agg((id, batch_id, notification_id, contact_ref, tenant_id, kind_id, address, key, field_values,
        created_at, due_at, expires_at, urgent)::notify.unrouted order by id)
    into unrouted from gone;
    return notify._queue_deliveries(unrouted, sharing);
end $$;

-- Routes each message and writes its deliveries, the first of which keeps its id. Returns how many were skipped.
create or replace function notify._queue_deliveries(unrouted notify.unrouted[], sharing bigint[]) returns integer
language plpgsql as $$
declare
    skipped notify.ended[];
begin
    with routed as materialized (
        select case when r.place = 1 then w.id else nextval('notify.delivery_id') end as id, w as waited, r.*
        from unnest(unrouted) w
        left join lateral notify._contact(w.contact_ref) c on true
        left join lateral notify._kind(w.kind_id) k on true,
        lateral (
            select r.*, row_number() over () as place from notify._route(
                w.tenant_id, (w.contact_ref, c.tenant_id, c.id, coalesce(notify._bare_address(w.contact_ref, w.address), c.email),
                    c.name, c.attributes), w.kind_id,
                -- Without a kind, a notification is required and a batch optional.
                coalesce(k.required, case when w.batch_id is null then notify._default_channels() else '{}' end),
                coalesce(k.recommended, case when w.batch_id is null then '{}' else notify._default_channels() end),
                w.id = any (sharing)) r) r
    ), queued as (
        insert into notify.queue (id, batch_id, notification_id, contact_ref, tenant_id, kind_id, key, field_values,
            created_at, expires_at, urgent, channel, subscription_id, address, step, optional, deferred, due_at, ready)
        select r.id, w.batch_id, w.notification_id, w.contact_ref, w.tenant_id, w.kind_id, w.key, w.field_values,
            w.created_at, w.expires_at, w.urgent, r.channel, r.subscription_id, r.address, r.step, r.optional, r.deferred,
            case when r.deferred then 'infinity' else w.due_at end, not r.deferred
        from routed r, lateral (select (r.waited).*) w where r.reason is null
    ), ended as (
        insert into notify.history (id, batch_id, notification_id, contact_ref, tenant_id, kind_id, key,
            created_at, expires_at, channel, address, status, reason)
        select r.id, w.batch_id, w.notification_id, w.contact_ref, w.tenant_id, w.kind_id, w.key,
            w.created_at, w.expires_at, r.channel, r.address, 'skipped', r.reason
        from routed r, lateral (select (r.waited).*) w where r.reason is not null
        returning (contact_ref, origin, channel, step, status)::notify.ended as ended
    )
    select array_agg(ended) into skipped from ended;
    if skipped is not null then
        perform notify._erase_content(skipped);
    end if;
    return coalesce(cardinality(skipped), 0);
end $$;

-- Points routed rows at the contact's present destination on their channel. A row keeps its
-- subscription while that lasts, and else takes one that the message has not gone to. An address that the call gave stays.
create or replace function notify._readdress(ids bigint[]) returns void
language plpgsql as $$
declare
    sharing bigint[];
begin
    if ids = '{}' then
        return;
    end if;
    sharing := notify._sharing_addresses(ids);
    update notify.queue q
    set address = case when chosen.block is null then chosen.address end,
        subscription_id = chosen.subscription_id,
        reason = coalesce(chosen.block, q.reason)
    from (
        select distinct on (w.contact_ref, w.origin, w.channel, d.subscription_id) w.id, d.*
        from notify.queue w, notify._contact(w.contact_ref) c, lateral (
            select d.address, d.subscription_id,
                -- The check before sending finds the other blocks, and keeps the address to show.
                case when d.address is null or d.block = 'duplicate_address' then d.block end as block
            from notify._destinations(w.channel, w.tenant_id, row(c.*), w.kind_id, w.optional, w.id = any (sharing)) d
            where d.subscription_id is null and w.subscription_id is null or d.subscription_id = w.subscription_id or (
                d.subscription_id is not null
                and not exists (select from notify._queued_for(w.contact_ref, w.origin) o where o.subscription_id = d.subscription_id)
                and not exists (select from notify._finished_for(w.contact_ref, w.origin) o where o.subscription_id = d.subscription_id))
            order by d.subscription_id = w.subscription_id desc limit 1) d
        where w.id = any (ids) and not exists (select from notify._content(w.notification_id) n where n.has_own_address)
        order by w.contact_ref, w.origin, w.channel, d.subscription_id, w.id) chosen
    where q.id between chosen.id and chosen.id
        and (q.address, q.subscription_id, null) is distinct from (chosen.address, chosen.subscription_id, chosen.block);
end $$;

-- Those of these rows whose contact now has an address that is another recipient's in the same
-- batch. Only a contact who has moved since finalize costs a look through the batch.
create or replace function notify._sharing_addresses(ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    sharing bigint[];
    moved bigint[];
begin
    select array_agg(q.id) filter (where c.email = q.address and q.reason = 'duplicate_address'),
        array_agg(q.id) filter (where c.email is distinct from q.address)
    into sharing, moved
    from notify.queue q, notify._contact(q.contact_ref) c
    where q.id = any (ids) and q.batch_id is not null and c.email is not null and (q.awaits = 'route' or q.channel = 'email');
    if moved is null then
        return coalesce(sharing, '{}');
    end if;

    return sharing || array(
        with mover as materialized (
            select q.id, q.batch_id, q.contact_ref, c.email, row_number() over (partition by q.batch_id, c.email order by q.id) as place
            from notify.queue q, notify._contact(q.contact_ref) c where q.id = any (moved)
        ), taken as materialized (
            -- An address is taken if its mail is on its way, or if the recipient who was frozen with it still has it.
            select b.batch_id, h.address from (select distinct batch_id from mover) b, lateral (
                select q.id, q.contact_ref, q.address, q.awaits is null and q.channel = 'email' as is_routed
                from notify._batch_queue(b.batch_id) q
                union all
                select e.id, e.contact_ref, e.address, false from notify.page p, notify._page_entries(p, p.size) e where p.batch_id = b.batch_id
                union all
                select e.id, e.contact_ref, e.address, true from notify.bundle u, notify._bundle_entries(u) e where u.batch_id = b.batch_id
                offset 0) h
            -- `is true` keeps this a hashed look-up. As a join, it could read the batch again for each mover.
            where case when (h.address in (select email from mover)) is true then
                h.is_routed or exists (select from notify._contact(h.contact_ref) c where c.email = h.address) end
        )
        select m.id from mover m
        where m.place > 1 or (m.batch_id, m.email) in (select batch_id, address from taken) or exists (
            select from (select * from notify.history where address = m.email offset 0) h
            where h.batch_id = m.batch_id and h.contact_ref <> m.contact_ref and (h.status = 'sent' or h.maybe_duplicate)));
end $$;
