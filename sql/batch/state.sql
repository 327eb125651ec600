-- A batch's state and counts.

create or replace function notify._unknown_batch(this_batch bigint) returns void
language sql as $$
    select notify._bad_input('unknown batch ' || coalesce(this_batch::text, 'null'), '`notifyctl batch list` shows the batches')
$$;

create or replace function notify._batch_spec(this_batch bigint) returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    result jsonb := (select spec from notify.batch where id = this_batch);
begin
    if result is null then
        perform notify._unknown_batch(this_batch);
    end if;
    return result;
end $$;

create or replace function notify._batch_tenant(this_batch bigint) returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    result text := (select t.name from notify.batch b join notify.tenant t on t.id = b.tenant_id where b.id = this_batch);
begin
    if result is null then
        perform notify._unknown_batch(this_batch);
    end if;
    return result;
end $$;

create or replace function notify._lock_batch(this_batch bigint) returns notify.batch
language plpgsql as $$
declare
    result notify.batch;
begin
    perform from notify.batch where id = this_batch and spec is not null for update;
    if not found then
        perform notify._unknown_batch(this_batch);
    end if;
    perform notify._apply_batch_cancellations();
    select * into result from notify.batch where id = this_batch;
    return result;
end $$;

-- Writes applications' calls of notify.cancel_batch into the batches' rows.
create or replace function notify._apply_batch_cancellations() returns void
language plpgsql as $$
declare
    note notify.batch_cancellation;
begin
    for note in select * from notify.batch_cancellation loop
        perform from notify.batch where id = note.batch_id for update skip locked;
        continue when not found and exists (select from notify.batch where id = note.batch_id);
        update notify.batch set state = 'cancelled', paused_at = null, cancelled_at = coalesce(cancelled_at, note.cancelled_at)
        where id = note.batch_id;
        delete from notify.batch_cancellation where id = note.id;
    end loop;
end $$;

-- For finished batches that have a delivery again, or one whose status has changed.
create or replace function notify._reopen_batches(ids bigint[]) returns void
language sql as $$
    update notify.batch set finished_at = null, final_counts = null where id = any (ids) and finished_at is not null and spec is not null
$$;

create or replace function notify._note_batch_error(this_batch bigint, error text) returns void
language plpgsql as $$
begin
    update notify.batch set last_error = error
    where id = (select id from notify.batch where id = this_batch and last_error is distinct from error for update skip locked);
end $$;

-- People who are pending, sent, failed, skipped and cancelled. With a kind a person may have
-- several deliveries, and counts under the first of pending, sent, failed, cancelled and skipped.
create or replace function notify._batch_counts(b notify.batch) returns integer[]
language plpgsql stable set work_mem = '256MB' set jit = off set plan_cache_mode = force_custom_plan as $$
declare
    finished integer[];
    deliveries bigint;
begin
    if b.final_counts is not null or b.state = 'draft' then
        return coalesce(b.final_counts, '{0,0,0,0,0}');
    end if;
    select count(*), array[count(*) filter (where status = 'sent'), count(*) filter (where status = 'failed'),
        count(*) filter (where status = 'skipped'), count(*) filter (where status = 'cancelled')]
    into deliveries, finished from notify.history where batch_id = b.id;
    -- Everyone has a delivery, so if there are no more of those than people, they need no grouping.
    if b.spec ->> 'kind' is not null and deliveries > 0 and deliveries + notify._batch_unfinished_count(b.id) <> b.target then
        select array[count(*) filter (where best = 1), count(*) filter (where best = 2),
            count(*) filter (where best = 4), count(*) filter (where best = 3)]
        into finished
        from (
            select min(array_position('{sent,failed,cancelled,skipped}', status)) as best
            from notify.history h
            where batch_id = b.id and not exists (select from notify._queued_for(h.contact_ref, h.origin))
            group by contact_ref) people;
    end if;
    -- The rest of the target is in a page or in the queue.
    return (b.target - finished[1] - finished[2] - finished[3] - finished[4]) || finished;
end $$;

-- Freezes the counts of batches whose last delivery has ended.
create or replace function notify._close_batches() returns void
language plpgsql as $$
declare
    b notify.batch;
begin
    for b in
        select * from notify.batch
        where finished_at is null and state <> 'draft' and (starts_at <= now() or state = 'cancelled') and not notify._batch_has_work(id)
        for update skip locked
    loop
        -- A retry may have committed between the look and the lock.
        update notify.batch set finished_at = now(), final_counts = notify._batch_counts(b)
        where id = b.id and not notify._batch_has_work(b.id)
        returning * into b;
        -- Its attachments stay only for recipients who may be retried.
        if b.state = 'cancelled' or not exists (select from notify.history h where h.batch_id = b.id and h.status = 'failed') then
            perform notify._delete_content(array[-b.id]);
        end if;
    end loop;
end $$;

-- A contact's id is often their address, so it must not outlive them in a batch that names it.
create or replace function notify._forget_removed_contacts(tenants integer[]) returns void
language plpgsql as $$
declare
    shared constant integer := notify._shared_tenant();
begin
    update notify.batch b set spec = jsonb_set(b.spec, '{contacts}', (b.spec -> 'contacts') - stale.ids)
    from (
        select n.id, gone.ids from notify.batch n, lateral (
            select array_agg(named) as ids from jsonb_array_elements_text(n.spec -> 'contacts') named
            where not exists (select from notify.contact c where c.tenant_id = coalesce(shared, n.tenant_id) and c.id = named collate "C")) gone
        where coalesce(shared, n.tenant_id) = any (tenants) and gone.ids is not null
        for update of n skip locked) stale
    where b.id = stale.id;
end $$;

create or replace function notify._create_batch(
    new_spec jsonb, spec_hash bytea, new_key text, people integer, actor text, out id bigint, out created boolean)
language plpgsql as $$
begin
    if new_key is not null then
        perform notify._require_no(notify._name_problem('key', new_key));
    end if;
    -- Meeting the earlier batch in the insert would wait for a drain that is writing to it.
    id := notify._batch_by_key(new_spec ->> 'tenant', new_key, spec_hash);
    if id is not null then
        created := false;
        return;
    end if;
    insert into notify.batch as b (tenant_id, key, spec, spec_digest, subject, target, created_by)
    values (notify._find_tenant(new_spec ->> 'tenant'), new_key, new_spec, spec_hash, new_spec ->> 'subject', people, actor)
    on conflict (tenant_id, key) do nothing
    returning b.id into id;
    created := found;
    if not created then
        id := notify._batch_by_key(new_spec ->> 'tenant', new_key, spec_hash);
    end if;
end $$;

-- The batch made earlier under this key, or null.
create or replace function notify._batch_by_key(tenant text, wanted text, spec_hash bytea) returns bigint
language plpgsql as $$
declare
    earlier notify.batch;
begin
    select b.* into earlier from notify.batch b join notify.tenant t on t.id = b.tenant_id where t.name = tenant and b.key = wanted;
    if earlier.spec_digest <> spec_hash then
        perform notify._refuse('key ' || notify._shown(wanted) || ' belongs to batch ' || earlier.id
            || ', whose content or selection differs',
            case when earlier.state = 'draft' then 'delete that draft, or use a new key' else 'use a new key to send a new batch' end);
    end if;
    return earlier.id;
end $$;

-- Pause, resume and cancel write the batch row alone, so they take hold at once.
create or replace function notify._set_batch_state(this_batch bigint, wanted notify.batch_state) returns void
language plpgsql as $$
declare
    b notify.batch := notify._lock_batch(this_batch);
begin
    if b.state = 'draft' then
        perform notify._refuse('batch ' || this_batch || ' is a draft',
            'finalize it, or remove it with `notifyctl batch delete ' || this_batch || '`');
    elsif b.state = wanted and (wanted = 'cancelled' or notify._batch_has_work(this_batch)) then
        return;
    elsif b.state = 'cancelled' then
        perform notify._refuse('batch ' || this_batch || ' is cancelled',
            'reach the others with a new batch and `--rest-of ' || this_batch || '`');
    elsif not notify._batch_has_work(this_batch) then
        perform notify._refuse('batch ' || this_batch || ' has already finished');
    end if;
    update notify.batch set state = wanted,
        -- Resuming a batch that the brake stopped overrides the brake for good.
        max_bounces = case when wanted <> 'active' or braked_for is null then max_bounces end,
        braked_for = case when wanted <> 'active' then braked_for end,
        paused_at = case when wanted = 'paused' then now() end,
        cancelled_at = case when wanted = 'cancelled' then now() end
    where id = this_batch;
end $$;

create or replace function notify._delete_batch(this_batch bigint) returns void
language plpgsql as $$
begin
    if (notify._lock_batch(this_batch)).state <> 'draft' then
        perform notify._refuse('batch ' || this_batch || ' is not a draft', 'stop it with `notifyctl batch cancel ' || this_batch || '`');
    end if;
    delete from notify.batch where id = this_batch;
    perform notify._delete_content(array[-this_batch]);
end $$;
