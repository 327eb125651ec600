-- Who may be mailed.

create or replace function notify._opted_out(tenant integer, email text, kind integer) returns table (is_stopped boolean)
language sql stable as $$
    select exists (
            select from notify.opt_out o where o.tenant_id = tenant and o.address = email and (kind = any (o.except_kinds)) is not true)
        or kind is not null and exists (
            select from notify.kind_opt_out o where o.tenant_id = tenant and o.address = email and o.kind_id = kind)
$$;

create or replace function notify._consent_block(tenant integer, email text, kind integer, optional boolean)
returns table (reason text) language sql stable as $$
    select case
        when exists (select from notify.suppression s where s.address = email and (optional or s.reason <> 'complained')) then 'suppressed'
        when optional and stop.is_stopped then 'unsubscribed'
    end
    from notify._opted_out(tenant, email, kind) stop
$$;

create or replace function notify._email_block(tenant integer, email text, kind integer, optional boolean)
returns table (reason text) language sql stable as $$
    select case when email is null then 'no_address' else consent.reason end
    from notify._consent_block(tenant, email, kind, optional) consent
$$;
