-- For `doctor`, which rolls all of this back.

-- Does what a drain does, to a notification of its own, so that it fails wherever every drain would.
create or replace function notify._rehearse() returns void
language plpgsql set plan_cache_mode = force_generic_plan set lock_timeout = '10s' as $$
declare
    t record;
    this_run bigint;
    -- An id from the sequence would stay used after the rollback.
    ids constant bigint[] := array[(1::bigint << 62) + pg_backend_pid()];
    key constant uuid := gen_random_uuid();
begin
    -- One notification does not reach every table. A missing right, or a table that a publication cannot follow, shows without a row.
    for t in
        select c.oid::regclass as name, a.attname from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum = 1
        where c.relnamespace = 'notify'::regnamespace and c.relkind = 'r'
    loop
        execute format('delete from %s where false; update %1$s set %I = default where false', t.name, t.attname);
    end loop;

    insert into notify.queue (id, notification_id, contact_ref, tenant_id, channel, address, due_at, step, optional, deferred, ready)
    values (ids[1], ids[1], 0, 0, 'email', 'rehearsal@doctor.invalid', now(), 0, false, false, true);
    insert into notify.content (id, secret) values (ids[1], '');
    perform notify._survey(), notify._replays_due();
    perform notify._promote(ids), notify._finish_cancelled(ids), notify._sweep(1, 1), notify._in_clear();
    -- Other drains cannot start while this holds the installation's row, so it comes late.
    this_run := notify._start_run('1 minute', 0);
    perform notify._claim(this_run, ids, 0);
    perform notify._open_attempt(this_run, 'email', 'email', '', key, false, ids, notify._as_spans(ids), '', 0);
    perform notify._record(this_run, 'email', false, notify._as_spans(ids), ids, '{rehearsal}', array[key], null,
        jsonb_build_array(jsonb_build_object('key', key, 'next', 'accepted')), '{}');
    perform notify._finish_run(this_run);
    set constraints all immediate;
end $$;
