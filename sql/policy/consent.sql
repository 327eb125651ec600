-- Who may be mailed.

-- Why a person may not get an e-mail at an address, or null if they may. This is the rule's one home: enqueueing,
-- preview, finalize, notify.settings, the page behind a link and the check before sending all ask it. The planner inlines it.
--
-- A new reason needs no other code. Its deliveries are skipped with that reason, and preview counts them as suppressed.
-- tenant is the sender. For a bare address, the person has no id and no attributes.
create or replace function notify._email_block(tenant integer, person notify.contact, email text, kind integer, optional boolean)
returns table (reason text) language sql stable as $$
    select case
        when email is null then 'no_address'
        when exists (select from notify.suppression s where s.address = email and (optional or s.reason <> 'complained')) then 'suppressed'
        when optional and consent.is_declined then 'unsubscribed'
    end
    from notify._declined(tenant, person, email, kind) consent
$$;

-- The rule's part about opt-outs. Those with the sender count, and those with the tenant that holds the person,
-- which is another in a workspace's mail and in a batch to all tenants.
create or replace function notify._declined(tenant integer, person notify.contact, email text, kind integer)
returns table (is_declined boolean) language sql stable as $$
    select sender.is_stopped or home.id is distinct from tenant and own.is_stopped or kept.is_stopped
    from (select coalesce((select t.id from notify.tenant t where t.shared), person.tenant_id, tenant) as id) home,
        notify._opted_out(tenant, email, kind) sender,
        notify._opted_out(home.id, email, kind) own,
        notify._kept_opt_out(tenant, person.ref, kind) kept
$$;

-- Whether a contact has brought an opt-out along from an earlier address.
create or replace function notify._kept_opt_out(tenant integer, person bigint, kind integer) returns table (is_stopped boolean)
language sql stable as $$
    select exists (
        select from notify.contact_opt_out o
        where o.contact_ref = person and (o.tenant_id = tenant or o.tenant_id = o.home_id)
            and (o.kind_id = kind or o.kind_id = 0 and (kind = any (o.except_kinds)) is not true))
$$;

-- Whether an address has opted out with one tenant.
create or replace function notify._opted_out(tenant integer, email text, kind integer) returns table (is_stopped boolean)
language sql stable as $$
    select exists (
            select from notify.opt_out o where o.tenant_id = tenant and o.address = email and (kind = any (o.except_kinds)) is not true)
        or kind is not null and exists (
            select from notify.kind_opt_out o where o.tenant_id = tenant and o.address = email and o.kind_id = kind)
$$;
