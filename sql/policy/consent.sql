-- Who may be mailed.

-- Why a person may not get an e-mail at an address, or null if they may. This is the rule's one home: enqueueing,
-- preview, finalize, the settings page and the check before sending all ask it. The planner inlines it.
--
-- A new reason needs nothing else. Its deliveries are skipped with that reason, and preview counts them as suppressed.
-- tenant is the sender. For a bare address, the person has no id and no attributes.
create or replace function notify._email_block(tenant integer, person notify.contact, email text, kind integer, optional boolean)
returns table (reason text) language sql stable as $$
    select case
        when email is null then 'no_address'
        when exists (select from notify.suppression s where s.address = email and (optional or s.reason <> 'complained')) then 'suppressed'
        when optional and sender.is_stopped then 'unsubscribed'
        -- A batch to all tenants also heeds an opt-out from the contact's own tenant.
        when optional and person.tenant_id <> tenant and own.is_stopped then 'unsubscribed'
    end
    from notify._opted_out(tenant, email, kind) sender, notify._opted_out(person.tenant_id, email, kind) own
$$;

create or replace function notify._opted_out(tenant integer, email text, kind integer) returns table (is_stopped boolean)
language sql stable as $$
    select exists (
            select from notify.opt_out o where o.tenant_id = tenant and o.address = email and (kind = any (o.except_kinds)) is not true)
        or kind is not null and exists (
            select from notify.kind_opt_out o where o.tenant_id = tenant and o.address = email and o.kind_id = kind)
$$;
