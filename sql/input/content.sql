-- A notification's content: its checks, and its stored form, which internal/message reads.

create or replace function notify._content_problem(subject text, body text, html text, url text, push_title text, push_body text)
returns text language sql stable as $$
    select coalesce(
        notify._link_problem(url),
        notify._size_problem('subject', subject, 2000),
        notify._size_problem('body', body, 524288),
        notify._size_problem('html', html, 1048576),
        notify._size_problem('push_title', push_title, 2000),
        notify._size_problem('push_body', push_body, 16384))
$$;

create or replace function notify._data_problem(data jsonb) returns text
language sql stable as $$
    select notify._object_problem('data', data, 262144)
$$;

create or replace function notify._attachments_problem(attachments notify.attachment[]) returns text
language plpgsql stable strict as $$
declare
    file notify.attachment;
    problem text := case when cardinality(attachments) > 100 then 'a mail may have 100 attachments at most' end;
    total bigint := 0;
begin
    foreach file in array attachments loop
        exit when problem is not null;
        total := total + octet_length(file.content);
        problem := coalesce(notify._name_problem('an attachment''s name', file.name), 'attachment ' || notify._shown(file.name) || case
            when file.name ~ '[/\\]' then ' has a slash in its name; give the file''s name alone'
            when file.content is null then ' has no content'
            when length(file.type) > 255 or file.type collate "C" !~ '^[\w!#$&^.+-]+/[\w!#$&^.+-]+(?: *;[ -~]*)?$' then
                ' has the type ' || notify._shown(file.type) || ', which is not written like application/pdf'
            when total > 10 << 20 then ' takes the mail''s attachments past the limit of 10 MiB'
        end);
    end loop;
    return problem;
end $$;

-- The first of a template's needs that a call does not meet. store.Need explains them.
create or replace function notify._needs_problem(kind text, needs jsonb, data jsonb, url text) returns text
language plpgsql stable as $$
begin
    return (
        select 'the template of ' || kind || ' needs ' || n.field || judged.problem
        from jsonb_to_recordset(needs) n (field text, within jsonpath, path text[], form text),
            jsonb_path_query(jsonb_build_object('data', data, 'url', url), n.within, silent => true) holder,
            lateral (select holder #> n.path as value, holder #>> n.path as text) v,
            lateral (select case
                when v.text is null then ', which is missing'
                when n.form = 'filled' and v.text = '' then ' for its url, but that is empty'
                when n.form = 'list' and jsonb_typeof(v.value) <> 'array' then ' to be a list'
                when n.form = 'link' and v.text !~* '^\s*https?://[^/\\?#\s]' then ' to be an http:// or https:// address'
                when n.form = 'path' and notify._link_problem(v.text) is not null then ' to be a path with one leading slash'
            end as problem) judged
        where judged.problem is not null limit 1);
end $$;

create or replace function notify._is_blank(subject text) returns boolean
language sql immutable as $$
    select subject is null or subject !~ '[^[:space:][:cntrl:]]'
$$;

-- A call that brings its own text works as it did before its kind had a template.
create or replace function notify._uses_template(template_id integer, subject text, body text, html text, data jsonb) returns boolean
language sql stable as $$
    select template_id is not null and concat(body, html) = '' and (data is not null or coalesce(subject, '') = '')
$$;

create or replace function notify._content_field(value text) returns bytea
language sql stable as $$
    select convert_to(coalesce(value, ''), 'UTF8') || '\x00'::bytea
$$;

-- What format 2 has after the six fields of format 1.
create or replace function notify._content_extras(locale text, data jsonb, attachments notify.attachment[]) returns bytea
language plpgsql stable as $$
begin
    if attachments is null then
        return notify._content_field(locale) || notify._content_field(data::text);
    end if;
    return notify._content_field(locale) || notify._content_field(data::text) || (
        select string_agg(notify._content_field(a.name) || notify._content_field(a.type)
            || notify._content_field(octet_length(a.content)::text) || a.content, '' order by a.ordinality)
        from unnest(attachments) with ordinality a);
end $$;

-- The eight text fields of content that is still in clear.
create or replace function notify._content_fields(stored bytea) returns text[]
language plpgsql immutable as $$
declare
    fields text[] := '{}';
    ends integer;
begin
    while cardinality(fields) < 8 and stored <> '' loop
        ends := position('\x00'::bytea in stored);
        fields := fields || nullif(convert_from(substr(stored, 1, ends - 1), 'UTF8'), '');
        stored := substr(stored, ends + 1);
    end loop;
    return fields;
end $$;
