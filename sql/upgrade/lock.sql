-- Takes every lock that an upgrade needs, in the order in which applications take theirs: a
-- documented view, then the tenants, then the other tables.
--
-- Each documented view becomes an empty one with the same columns. That frees the private views to be
-- dropped, while applications' own views and the grants on them stay.
do $$
declare
    documented constant name[] := '{deliveries,kinds,preferences,browsers,batch_status}';
    relation record;
begin
    for relation in
        select c.oid::regclass as name, c.relkind, (
            select string_agg(format('null::%s %s as %I', format_type(a.atttypid, a.atttypmod),
                'collate ' || nullif(a.attcollation, 0)::regcollation, a.attname), ', ' order by a.attnum)
            from pg_attribute a where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped) as columns
        from pg_class c
        where c.relnamespace = 'notify'::regnamespace and (c.relkind = 'r' or c.relkind = 'v' and c.relname = any (documented))
        order by c.relkind = 'v' desc, c.relname = 'tenant' desc
    loop
        if relation.relkind = 'v' then
            execute format('create or replace view %s as select %s where false', relation.name, relation.columns);
        else
            execute format('lock table %s', relation.name);
        end if;
    end loop;

    execute (
        select coalesce('drop view ' || string_agg(oid::regclass::text, ', '), '') from pg_class
        where relnamespace = 'notify'::regnamespace and relkind = 'v' and starts_with(relname, '_'));

    -- An index that was being built ahead is left invalid if that was cut short.
    execute (
        select coalesce('drop index ' || string_agg(i.indexrelid::regclass::text, ', '), '') from pg_index i
        where i.indrelid = 'notify.queue'::regclass and not i.indisvalid);

    -- The other private views are those of versions 1 and 2. They are retired, as retire.sql does with functions.
    for relation in
        select oid::regclass as name from pg_class
        where relnamespace = 'notify'::regnamespace and relkind = 'v' and relname <> all (documented)
    loop
        execute format('comment on view %s is %L', relation.name, 'retired');
    end loop;
end $$;
