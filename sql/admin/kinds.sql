-- Declaring kinds. The checks and the list of changes write nothing, so that a dry run needs only a reader's rights.

create or replace function notify._check_kinds(application text, channels jsonb, kinds jsonb) returns void
language plpgsql stable as $$
declare
    known constant text[] := array(
        select name::text from notify.known_channel union select c.name from jsonb_to_recordset(channels) c (name text) order by 1);
    declared record;
    channel text;
begin
    if coalesce(application, '') !~ '^[A-Za-z0-9_-]{1,100}$' then
        perform notify._bad_input('app ' || notify._shown(application) || ' must be 1 to 100 letters, digits, _ or -');
    end if;
    perform notify._require_no(notify._channel_problem(channels));
    for declared in
        select k.*, application || '.' || k.key as name, count(*) over (partition by k.key) as declarations,
            coalesce(k.required, '{}') || coalesce(k.recommended, '{}') as channels
        from jsonb_to_recordset(kinds) k (key text, required text[], recommended text[])
    loop
        perform notify._require_no(case
            when coalesce(declared.key, '') !~ '^[A-Za-z0-9_.-]{1,100}$' then
                'key ' || notify._shown(declared.key) || ' must be 1 to 100 letters, digits, _, . or -'
            when declared.declarations > 1 then 'kind ' || declared.name || ' is declared twice'
            when declared.required && declared.recommended then
                'kind ' || declared.name || ' has a channel that is both required and recommended'
            when declared.channels = '{}' then 'kind ' || declared.name || ' has no required or recommended channel'
        end);
        foreach channel in array declared.channels loop
            if (channel = any (known)) is not true then
                perform notify._find_channel(channel);
            elsif cardinality(array_positions(declared.channels, channel)) > 1 then
                perform notify._bad_input('channel ' || notify._shown(channel) || ' is listed twice for kind ' || declared.name);
            end if;
        end loop;
    end loop;
end $$;

-- A kind's entry in its file, the same however it was written.
create or replace function notify._declaration(given jsonb) returns jsonb
language sql stable as $$
    select jsonb_build_object('label', given -> 'key') || coalesce(jsonb_object_agg(key, value), '{}')
    from jsonb_each(given) where value not in ('null', '""', 'false', '0', '[]', '{}')
$$;

-- What the author wrote of a declaration. A template's needs follow from its text, and a release may find more of them.
create or replace function notify._as_written(declaration jsonb) returns jsonb
language sql immutable as $$
    select declaration #- '{template,needs}' #- '{digest_template,needs}'
$$;

-- What a template asks of calls. That a part of a link may not be null is no news: version 2 refused every null.
create or replace function notify._needs_of(template jsonb) returns setof jsonb
language sql immutable as $$
    select case when need ->> 'form' = 'part' then need - 'form' else need end from jsonb_array_elements(template -> 'needs') need
$$;

-- What syncing would change, with the keys that differ, and the fields that calls would newly have to pass.
create or replace function notify._kind_changes(application text, channels jsonb, kinds jsonb)
returns table (kind text, change text, keys text[], newly_required text[])
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform notify._check_kinds(application, channels, kinds);
    return query
    with stored as (
        select k.name, k.active, notify._declaration(coalesce(k.declaration, jsonb_build_object(
            'key', substr(k.name, length(k.app) + 2), 'label', k.label, 'description', k.description,
            'required', k.required, 'recommended', k.recommended, 'meta', k.meta))) as declaration
        from notify.kind k where k.app = application
    ), given as (
        select application || '.' || (k ->> 'key') as name, notify._declaration(k) as declaration from jsonb_array_elements(kinds) k
    )
    select coalesce(g.name, s.name collate "default"),
        case when g.name is null then 'deactivated' when s.active then 'changed' else 'added' end,
        array(
            select key from jsonb_object_keys(s.declaration || g.declaration) key
            where notify._as_written(s.declaration) -> key is distinct from notify._as_written(g.declaration) -> key order by key),
        array(
            select need ->> 'field' from notify._needs_of(g.declaration -> 'template') need
            where not s.declaration #> '{template,needs}' @> jsonb_build_array(need)
            union all
            select need ->> 'field' from notify._needs_of(g.declaration -> 'digest_template') need
            where s.name is not null and not coalesce(s.declaration #> '{digest_template,needs}', '[]') @> jsonb_build_array(need)
                and not coalesce(g.declaration #> '{template,needs}', '[]') @> jsonb_build_array(need)
            union all
            select 'subject' where s.declaration ? 'template' and not g.declaration ? 'template')
    from stored s full join given g on g.name = s.name collate "default"
    where case when s.active then notify._as_written(s.declaration) is distinct from notify._as_written(g.declaration)
        else g.name is not null end
    order by 1;
end $$;

-- Templates are never changed, so that what is queued keeps the version of its call. The same one is stored once.
create or replace function notify._store_template(template jsonb) returns integer
language plpgsql as $$
declare
    wanted constant bytea := sha256(convert_to(template::text, 'UTF8'));
begin
    if jsonb_typeof(template) is distinct from 'object' then
        return null;
    end if;
    insert into notify.template (digest, source, fields, needs)
    select wanted, t.* from jsonb_to_record(template) t (source jsonb, fields text[], needs jsonb)
    on conflict (digest) do nothing;
    return (select id from notify.template where digest = wanted);
end $$;

create or replace function notify._sync_kinds(application text, channels jsonb, kinds jsonb, out active integer, out deactivated integer)
language plpgsql as $$
declare
    names constant text[] := array(select application || '.' || (k ->> 'key') from jsonb_array_elements(kinds) k);
begin
    perform notify._check_kinds(application, channels, kinds);
    perform pg_advisory_xact_lock(hashtext('notify kinds'), hashtext(application));
    perform notify._declare_channels(application, channels);

    insert into notify.kind (name, app, active, declaration, label, description, required, recommended, meta, urgent,
        template_id, keep_content, quiet_from, quiet_until, digest_period, digest_time, digest_weekday, digest_template_id)
    select application || '.' || k.key, application, true, given,
        notify._translated(k.label, null), coalesce(notify._translated(k.description, null), ''),
        coalesce(k.required, '{}'), coalesce(k.recommended, '{}'), coalesce(nullif(given -> 'meta', 'null'), '{}'), k.urgent is true,
        notify._store_template(k.template), k.keep_content is true,
        quiet."from", quiet.until, make_interval(secs => digest.seconds), digest.at, digest.weekday,
        notify._store_template(k.digest_template)
    from jsonb_array_elements(kinds) given, jsonb_to_record(notify._declaration(given)) k (
        key text, label jsonb, description jsonb, required notify.channel[], recommended notify.channel[], urgent boolean,
        template jsonb, keep_content boolean, quiet_hours jsonb, digest jsonb, digest_template jsonb)
    -- Nothing holds an urgent kind.
    left join jsonb_to_record(k.quiet_hours) quiet ("from" time, until time) on k.urgent is not true
    left join jsonb_to_record(k.digest) digest (seconds double precision, at time, weekday integer) on k.urgent is not true
    on conflict (name) do update set active = true, declaration = excluded.declaration,
        label = excluded.label, description = excluded.description,
        required = excluded.required, recommended = excluded.recommended, meta = excluded.meta, urgent = excluded.urgent,
        template_id = excluded.template_id, keep_content = excluded.keep_content,
        quiet_from = excluded.quiet_from, quiet_until = excluded.quiet_until, digest_period = excluded.digest_period,
        digest_time = excluded.digest_time, digest_weekday = excluded.digest_weekday, digest_template_id = excluded.digest_template_id;

    active := cardinality(names);
    update notify.kind k set active = false where k.app = application and k.active and k.name <> all (names);
    get diagnostics deactivated = row_count;
end $$;
