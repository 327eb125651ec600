-- Who gets what, on which channel. The planner inlines these functions, so the same text routes one
-- notification and a batch of a million.

-- The channel of a message without a kind.
create or replace function notify._default_channels() returns notify.channel[]
language sql stable as $$
    select '{email}'::notify.channel[]
$$;

-- The address that a delivery shows while it has no destination.
create or replace function notify._listed_address(channel notify.channel, email text) returns text
language sql stable as $$
    select case when channel = 'email' then email end
$$;

-- The channels that a person wants for a kind, best first.
create or replace function notify._chain(ref bigint, kind integer, recommended notify.channel[])
returns table (channels notify.channel[]) language sql stable as $$
    select case when kind is null then recommended else coalesce(
        (select p.channels from notify.preference p where p.contact_ref = ref and p.kind_id = kind), recommended)
    end
$$;

-- 0 for a required channel, its place in the chain for a wanted one, and null otherwise.
create or replace function notify._rank(channel notify.channel, required notify.channel[], chain notify.channel[]) returns integer
language sql immutable as $$
    select case when channel = any (required) then 0 else array_position(chain, channel) end
$$;

-- A person's destinations on a channel, or one row with what blocks it. person.ref is 0 for a bare address.
-- shares_address is set for a batch's recipient whose mail another contact gets.
create or replace function notify._destinations(
    channel notify.channel, tenant integer, person notify.contact, kind integer, optional boolean, shares_address boolean)
returns table (address text, subscription_id bigint, block text) language sql stable as $$
    select person.email, null::bigint, case when shares_address then 'duplicate_address' else b.reason end
    from notify._email_block(tenant, person, person.email, kind, optional) b
    where channel = 'email'
    union all
    select s.label, s.id, case when s.id is null then 'no_subscription' end
    from (select) one left join notify._subscriptions s on s.contact_ref = person.ref and s.expires_at > now()
    where channel = 'push'
    union all
    select declared.address, null, case when declared.address is null then 'no_address' end
    from (
        select case
            when person.ref = 0 then null
            when k.address_attribute is null then ''
            -- An attribute may be far longer than an index on addresses can hold.
            when octet_length(person.attributes ->> k.address_attribute) <= 1000 then person.attributes ->> k.address_attribute
        end as address
        from notify.known_channel k where k.name = channel and k.app is not null) declared
$$;

-- Every destination of a person on the required and the wanted channels, or what blocks each channel.
create or replace function notify._reach(
    tenant integer, person notify.contact, kind integer, required notify.channel[], chain notify.channel[], shares_address boolean)
returns table (channel notify.channel, rank integer, address text, subscription_id bigint, block text)
language sql stable as $$
    select wanted.channel, notify._rank(wanted.channel, required, chain), d.*
    from unnest(required || chain) with ordinality wanted (channel, place),
        notify._destinations(wanted.channel, tenant, person, kind, wanted.channel <> all (required), shares_address) d
    where wanted.place <= cardinality(required) or wanted.channel <> all (required)
$$;

-- A person's deliveries. A row with a reason is skipped from the start: it says why a required
-- channel, or the whole chain, has nowhere to go. step is 0 unless the chain has several usable channels.
create or replace function notify._route(
    tenant integer, person notify.contact, kind integer, required notify.channel[], recommended notify.channel[], shares_address boolean)
returns table (channel notify.channel, step smallint, deferred boolean, optional boolean, address text, subscription_id bigint, reason text)
language sql stable as $$
    select routed.* from (select channels from notify._chain(person.ref, kind, recommended) offset 0) chain, lateral (
        select r.channel, case when r.block is null and r.first_rank < r.last_rank then r.rank else 0 end::smallint,
            (r.block is null and r.rank > r.first_rank) is true, r.rank > 0, r.address, r.subscription_id, r.block
        from (
            select r.*, bool_or(r.block is null) over () as reachable,
                min(r.rank) filter (where r.rank > 0 and r.block is null) over () as first_rank,
                max(r.rank) filter (where r.block is null) over () as last_rank
            from notify._reach(tenant, person, kind, required, chain.channels, shares_address) r) r
        where r.block is null or r.rank = 0 or not r.reachable
        union all
        select recommended[1], 0::smallint, false, true, notify._listed_address(recommended[1], person.email), null, 'preference_off'
        where required || chain.channels = '{}') routed
$$;

-- Has a row if a delivery is part of a chain whose other channel has reached the person.
create or replace function notify._reached_otherwise(person bigint, message bigint, own_channel notify.channel, own_step smallint)
returns table (id bigint) language sql stable as $$
    select h.id from notify._finished_for(person, message) h where own_step > 0 and h.status = 'sent' and h.step > 0 and h.channel <> own_channel
$$;
