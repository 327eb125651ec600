-- Batches from an application's own code.

create or replace function notify.audience_count(tenant text, groups text[], kind text default null) returns bigint
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select coalesce(sum(people), 0)::bigint
    from notify._preview(jsonb_build_object('tenant', coalesce(tenant, notify._implied_tenant()),
        'groups', coalesce(groups, '{}'), 'kind', kind))
    where verdict = 'deliverable'
$$;

-- Creates and finalizes a batch in the caller's transaction. Its content is given as to notify.send.
create or replace function notify.broadcast(
    tenant text, groups text[], subject text default null, body text default null, html text default null, url text default null,
    push_title text default null, push_body text default null, kind text default null,
    key text default null, send_at timestamptz default null, expect_count bigint default null,
    data jsonb default null, locale text default null, attachments notify.attachment[] default null,
    from_name text default null, reply_to text default null)
returns bigint language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    starts constant timestamptz := greatest(send_at, now());
    template_id constant integer := case when kind is not null then (notify._find_kind(kind)).template_id end;
    template notify.template;
    spec jsonb;
    digest bytea;
    made record;
    frozen record;
begin
    url := nullif(url, '');
    locale := nullif(locale, '');
    data := nullif(data, 'null');
    perform notify._require_no(coalesce(
        case when coalesce(cardinality(groups), 0) = 0 then 'name at least one group' end,
        notify._time_problem('send_at', send_at),
        notify._content_problem(subject, body, html, url, push_title, push_body),
        notify._data_problem(data), notify._locale_problem(locale), notify._attachments_problem(attachments)));
    perform notify._envelope(from_name, reply_to, null);
    if notify._uses_template(template_id, subject, body, html, data) then
        select * into template from notify.template t where t.id = template_id;
        perform notify._require_no(notify._needs_problem(kind, template.needs, data, url));
    elsif notify._is_blank(subject) then
        perform notify._bad_input('the subject is empty', case when data is not null then 'data needs a kind with a template' else '' end);
    end if;
    spec := jsonb_strip_nulls(jsonb_build_object(
        'tenant', coalesce(tenant, notify._implied_tenant()), 'kind', kind,
        'groups', array(select distinct g collate "C" from unnest(groups) g order by 1),
        'attachments', (
            select jsonb_agg(jsonb_build_object('name', a.name, 'bytes', octet_length(a.content),
                'sha256', encode(sha256(a.content), 'hex')))
            from unnest(attachments) a))
    ) || jsonb_build_object('call', jsonb_build_object('subject', subject, 'body', body, 'html', html, 'url', url,
        'push_title', push_title, 'push_body', push_body, 'locale', locale)
            || jsonb_strip_nulls(jsonb_build_object('from_name', nullif(from_name, ''), 'reply_to', nullif(reply_to, '')))
            || case when data is null then '{}' else jsonb_build_object('data', data) end);
    -- The same call is the same batch, although its kind's template may have changed since.
    digest := sha256(convert_to(spec::text, 'UTF8'));
    spec := spec || jsonb_build_object(
        'subject', coalesce(nullif(subject, ''), template.source ->> 'subject'),
        'kind_template', template.source, 'fields', template.fields);
    made := notify._create_batch(spec, digest, nullif(key, ''), 0, session_user);
    if not made.created then
        return made.id;
    end if;
    -- As a content of format 2 with no text. The next drain seals it.
    if cardinality(attachments) > 0 then
        perform notify._store_attachments(made.id, 2,
            notify._encode_content(null, null, null, null, null, null, null, null, null, attachments), null);
    end if;

    select sum(people) as target, coalesce(sum(people) filter (where verdict = 'deliverable'), 0) as deliverable
    into frozen from notify._queue_batch(made.id, starts, '0', 0);
    if frozen.deliverable <> expect_count then
        perform notify._refuse('expected ' || expect_count || ' deliverable, found ' || frozen.deliverable,
            'call notify.audience_count again');
    elsif frozen.deliverable = 0 then
        perform notify._refuse('there is nobody to send to: 0 of ' || frozen.target || ' selected are deliverable',
            'ask notify.audience_count first');
    end if;
    update notify.batch set state = 'active', target = frozen.target, starts_at = starts, finalized_by = session_user, finalized_at = now()
    where id = made.id;
    return made.id;
end $$;

-- Returns whether anything was left to stop, so that a late click does not abort the application's transaction.
-- Drains write to a batch's row, so this only leaves a note, which counts from its commit.
create or replace function notify.cancel_batch(id bigint) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform notify._batch_spec(id);
    if not notify._batch_has_work(id) or id in (select b.id from notify._cancelled_batches b) then
        return false;
    end if;
    insert into notify.batch_cancellation (batch_id) values (cancel_batch.id);
    return true;
end $$;
