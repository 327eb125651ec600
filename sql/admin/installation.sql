-- The schema's version, and telling the live database from a copy of it.

create or replace function notify.schema_state(out version integer, out functions_digest text)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select schema_version, functions_digest from notify.installation
$$;

-- Adds the rows that every installation has. A dump of the schema alone lacks them.
create or replace function notify._seed() returns void
language sql as $$
    insert into notify.known_channel (name) values ('email'), ('push') on conflict do nothing;
    select notify._adopt() where not exists (select from notify.home);
$$;

-- The views and functions that an upgrade has left behind. The newest come first, since they may use the others.
create or replace function notify._retired() returns table (name text)
language sql stable as $$
    select o.type || ' ' || o.identity from pg_description d, pg_identify_object(d.classoid, d.objoid, 0) o
    where d.description = 'retired' and o.schema = 'notify' order by o.type = 'view' desc, d.objoid desc
$$;

-- One that an application's own object depends on stays, and goes on working as far as it can.
create or replace function notify._drop_retired() returns void
language plpgsql as $$
declare
    retired text;
begin
    for retired in select name from notify._retired() loop
        begin
            execute 'drop ' || retired;
        exception when dependent_objects_still_exist then
            null;
        end;
    end loop;
end $$;

-- Whether this is the database that was migrated or adopted, and not a copy of it.
create or replace function notify._is_home() returns boolean
language sql stable as $$
    select exists (
        select from notify.home h
        where h.database_oid = (select oid from pg_database where datname = current_database())
            and h.table_oid = h.tableoid and h.written_by = h.xmin)
$$;

create or replace function notify._adopt() returns void
language sql as $$
    delete from notify.home;
    insert into notify.home (database_oid, table_oid, written_by)
    select oid, 'notify.home'::regclass, pg_current_xact_id()::xid from pg_database where datname = current_database();
$$;
