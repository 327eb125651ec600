-- An outbox rests nearly empty, so that is what the planner believes when a burst comes, and a connection
-- keeps its plans. The statements on the queue are therefore written so that only one plan is possible:
--
--   * A statement names one key of the table, as in `where id = any (ids)`, and no other indexed column.
--   * An index with several columns is partial on its first being not null. The planner may then use it only
--     for a statement that names that column, and cannot read all of it for the sake of a later one.
--   * A look-up for each row goes through a function in queue/lookups.sql. Its `offset 0` keeps the planner
--     from turning the look-up into a join, which could read the whole table for each row.
--   * An update or delete with a value for each row joins on `id between given.id and given.id`. That is not an
--     equality, so the planner cannot hash or merge it, and must probe the index.
--
-- That leaves the planner only the scan of a whole table, which this script takes away. It applies to each
-- function that sets plan_cache_mode to force_generic_plan, and so to whatever that function calls.
-- Bitmap scans go too, because they never mark an index's dead entries, and would visit them again and again.
--
-- A scan that is taken away is still planned where nothing else will do, at a cost so high that it drowns all other
-- costs. So even a table of one row is read through its index, as in `where singleton`, or `where id > 0`.
do $$
declare
    entry regprocedure;
begin
    for entry in
        select oid from pg_proc
        where pronamespace = 'notify'::regnamespace and 'plan_cache_mode=force_generic_plan' = any (proconfig) and age(xmin) <= 0
    loop
        execute format('alter function %s set enable_seqscan = off set enable_bitmapscan = off set jit = off', entry);
    end loop;
end $$;
