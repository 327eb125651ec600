-- What each role may do.

-- What each role may do. Everything granted is either a view or a function that runs with the
-- owner's rights and a fixed search_path.
create or replace function notify._grant_role(grantee text, purpose text) returns void
language plpgsql as $$
declare
    granted regprocedure;
begin
    if not exists (select from pg_roles where rolname = grantee) then
        perform notify._bad_input('unknown role ' || notify._shown(grantee), 'create it first, with CREATE ROLE');
    end if;
    execute format('grant usage on schema notify to %I', grantee);
    for granted in
        select oid from pg_proc
        where pronamespace = 'notify'::regnamespace and proname = any (case purpose
            when 'app' then array['send', 'upsert_contact', 'remove_contact', 'add_to_group', 'remove_from_group', 'set_preference',
                'set_unsubscribed', 'unsubscribe', 'push_key', 'push_subscribe', 'push_unsubscribe',
                'cancel', 'settings', 'attachment', 'queued', 'set_tenant', 'broadcast', 'audience_count', 'cancel_batch', '_batch_figures']
            when 'reader' then array['schema_state', '_implied_tenant', '_batch_spec', '_batch_tenant',
                '_preview', '_preview_list', '_uncertain_recipients', '_due_work', '_drain_state',
                '_kind_changes', '_preview_values', '_has_tenant', '_has_attribute', '_stats']
        end)
    loop
        execute format('grant execute on function %s to %I', granted, grantee);
    end loop;
    if purpose = 'app' then
        execute format('grant select on notify.deliveries, notify.kinds, notify.preferences, notify.browsers, notify.batch_status to %I',
            grantee);
    end if;
end $$;

-- Gives every role that has an application's or a reader's rights all that those are today.
create or replace function notify._renew_grants() returns void
language sql as $$
    select notify._grant_role(r.rolname, marks.purpose)
    from (values ('app', '{send,upsert_contact,remove_contact}'::name[]), ('reader', '{schema_state,batch_spec}'))
        marks (purpose, functions)
    join pg_proc p on p.pronamespace = 'notify'::regnamespace and ltrim(p.proname, '_') = any (marks.functions),
    aclexplode(p.proacl) a
    join pg_roles r on r.oid = a.grantee
    where r.oid <> p.proowner
    group by r.rolname, marks.purpose, marks.functions having count(distinct ltrim(p.proname, '_')) = cardinality(marks.functions)
$$;
