-- Groups.

create or replace function notify._delete_group(tenant text, group_name text) returns void
language plpgsql as $$
declare
    doomed integer := notify._find_group(tenant, group_name);
begin
    delete from notify.membership where group_id = doomed;
    delete from notify.contact_group where id = doomed;
end $$;

-- The groups and all those nested in them. UNION ends a cycle.
create or replace function notify._with_subgroups(roots integer[]) returns integer[]
language sql stable as $$
    with recursive reached (id) as (
        select unnest(roots)
        union
        select s.child_id from reached r join notify.subgroup s on s.parent_id = r.id
    )
    select array(select id from reached)
$$;

-- The names of a tenant's groups that hold a person directly.
create or replace function notify._groups_of(tenant integer, person bigint) returns text[]
language plpgsql stable as $$
begin
    return array(
        select g.name from notify.contact_group g
        where g.tenant_id = tenant and exists (select from notify.membership m where m.group_id = g.id and m.contact_ref = person offset 0)
        order by 1);
end $$;
