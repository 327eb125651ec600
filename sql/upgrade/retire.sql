-- Marks the functions that this transaction has not defined again. Calls that are under way may
-- still need them, so notify._drop_retired removes them later.
do $$
declare
    stale constant oid[] := array(select oid from pg_proc where pronamespace = 'notify'::regnamespace and age(xmin) > 0);
    earlier record;
begin
    for earlier in
        select oid::regprocedure as signature from pg_proc
        where pronamespace = 'notify'::regnamespace and oid <> all (stale) and obj_description(oid, 'pg_proc') is not null
    loop
        execute format('comment on function %s is null', earlier.signature);
    end loop;

    for earlier in
        select p.oid::regprocedure as signature, p.proname, p.pronargdefaults, successor.oid::regprocedure as successor
        from pg_proc p
        left join pg_proc successor
            on (successor.pronamespace, successor.proname) = (p.pronamespace, p.proname) and successor.oid <> all (stale)
        where p.oid = any (stale)
    loop
        execute format('comment on function %s is %L', earlier.signature, 'retired');
        -- A call that leaves arguments out would fit both.
        if earlier.successor is not null and earlier.pronargdefaults > 0 then
            execute format('alter function %s rename to %I', earlier.signature, earlier.proname || '_' || earlier.signature::oid);
        end if;
    end loop;
end $$;
