-- Who gets what, on which channel. These functions are plain SQL without options, so that the
-- planner inlines them: the same text routes one notification and a million-row batch.

create or replace function notify.consent_block(tenant integer, email text, optional boolean)
returns table (reason text) language sql stable as $$
    select case
        when exists (select from notify.suppression s where s.address = email) then 'suppressed'
        when optional and exists (select from notify.opt_out o where o.tenant_id = tenant and o.address = email)
            then 'unsubscribed'
    end
$$;

-- What is true of one person. A rank is 0 for a required channel, its place in the chain for a
-- wanted one, and null otherwise. A block is why the channel has no destination, or null.
create or replace function notify.reach(
    tenant integer, ref bigint, email text, kind integer, required notify.channel[], recommended notify.channel[])
returns table (email_rank integer, push_rank integer, email_block text, push_block text)
language sql stable as $$
    select
        case when 'email' = any (required) then 0 else array_position(wanted.chain, 'email') end,
        case when 'push' = any (required) then 0 else array_position(wanted.chain, 'push') end,
        case when email is null then 'no_address' else consent.reason end,
        case when kind is null or not exists (
            select from notify.subscription s where s.contact_ref = ref and s.expires_at > now())
        then 'no_subscription' end
    from (
        select case when kind is null then recommended else coalesce(
            (select p.channels from notify.preference p where p.contact_ref = ref and p.kind_id = kind), recommended)
        end as chain
    ) wanted,
    notify.consent_block(tenant, email, 'email' <> all (required)) consent
$$;

create or replace function notify.usable(rank integer, block text) returns boolean
language sql immutable as $$
    select rank is not null and block is null
$$;

-- The one heading under which preview counts a person.
create or replace function notify.verdict(email_rank integer, push_rank integer, email_block text, push_block text)
returns text language sql immutable as $$
    select case
        when notify.usable(email_rank, email_block) or notify.usable(push_rank, push_block) then 'deliverable'
        when email_rank is not null then email_block
        when push_rank is not null then 'no_address'
        else 'unsubscribed'
    end
$$;

-- A person's deliveries, from their reach. A row with a reason is skipped from the start.
create or replace function notify.route(
    ref bigint, email text, first_choice notify.channel,
    email_rank integer, push_rank integer, email_block text, push_block text)
returns table (channel notify.channel, step smallint, optional boolean, address text, subscription_id bigint, reason text)
language sql stable as $$
    select 'push'::notify.channel,
        case when email_rank > 0 and email_block is null then push_rank else 0 end::smallint,
        push_rank > 0, s.label, s.id, null
    from notify.subscription s
    where notify.usable(push_rank, push_block) and s.contact_ref = ref and s.expires_at > now()
    union all
    select 'email',
        case when push_rank > 0 and push_block is null and email_block is null then email_rank else 0 end::smallint,
        email_rank > 0, email, null, email_block
    where email_rank is not null and (email_block is null or email_rank = 0 or not notify.usable(push_rank, push_block))
    union all
    select 'push', 0::smallint, push_rank > 0, null, null, push_block
    where push_rank is not null and push_block is not null and (push_rank = 0 or not notify.usable(email_rank, email_block))
    union all
    select first_choice, 0::smallint, true, case when first_choice = 'email' then email end, null, 'preference_off'
    where email_rank is null and push_rank is null
$$;

-- Has a row if a delivery is part of a chain whose other channel has reached the person.
create or replace function notify.reached_otherwise(person bigint, message bigint, own_channel notify.channel, own_step smallint)
returns table (id bigint) language sql stable as $$
    select h.id from notify.history h
    where own_step > 0 and h.contact_ref = person and h.origin = message and h.status = 'sent' and h.step > 0 and h.channel <> own_channel
    offset 0
$$;
