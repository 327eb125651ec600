-- What a role may be given. store/migrate grants these to the roles in notify.named_role, and takes all else away.

-- Each is a view, or a function that runs with the owner's rights and a fixed search_path.
-- An application has whatever is public, and the function that the view batch_status calls.
create or replace function notify._documented_rights() returns table (purpose text, privilege text, name text, object text)
language sql stable as $$
    select p.purpose, o.privilege, o.name, o.object
    from (
        select 'EXECUTE', proname::text, 'routine ' || oid::regprocedure, obj_description(oid, 'pg_proc')
        from pg_proc where pronamespace = 'notify'::regnamespace and prosecdef
        union all
        select 'SELECT', relname::text, 'table ' || oid::regclass, obj_description(oid, 'pg_class')
        from pg_class where relnamespace = 'notify'::regnamespace and relkind = 'v'
    ) o (privilege, name, object, comment),
    lateral (select case
        when o.name in ('schema_state', '_implied_tenant', '_batch_spec', '_batch_tenant',
            '_preview', '_preview_list', '_uncertain_recipients', '_due_work', '_drain_state',
            '_kind_changes', '_preview_values', '_has_tenant', '_has_attribute', '_stats') then 'reader'
        when not starts_with(o.name, '_') or o.name = '_batch_figures' then 'app'
    end) p (purpose)
    where p.purpose is not null and o.comment is distinct from 'retired'
$$;
