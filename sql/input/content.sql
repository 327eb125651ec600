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

-- Checks a call's envelope, and returns its three values, or null if all are empty. reply_to keeps its case, as it may hold a token.
create or replace function notify._envelope(from_name text, reply_to text, thread text) returns text[]
language plpgsql as $$
declare
    envelope constant text[] := array[concat(from_name), concat(reply_to), concat(thread)];
    problem constant text := coalesce(
        notify._size_problem('from_name', from_name, 2000),
        notify._size_problem('thread', thread, 2000),
        case when reply_to <> '' then 'reply_to: ' || notify._address_problem(notify._normal_address(reply_to)) end);
begin
    if problem is not null then
        perform notify._bad_input(problem);
    end if;
    return nullif(envelope, '{"","",""}');
end $$;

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

-- The first of a template's needs that a call does not meet. message.Need explains them.
-- These are loops, because setting up one query would cost several times as much.
create or replace function notify._needs_problem(kind text, needs jsonb, data jsonb, url text) returns text
language plpgsql stable as $$
declare
    -- An argument that is not given is missing, and not JSON's null.
    call constant jsonb := jsonb_strip_nulls(jsonb_build_object('url', url)) || jsonb_build_object('data', coalesce(data, '{}'));
    need jsonb;
    path text[];
    holders jsonb;
    problem text;
begin
    for n in 0 .. jsonb_array_length(needs) - 1 loop
        need := needs -> n;
        -- Between their brackets, a JSON array of names and an SQL array are written alike.
        path := '{' || btrim(need ->> 'path', '[]') || '}';
        if need ->> 'within' = '$' then
            problem := notify._value_problem(call #> path, need ->> 'form');
        else
            holders := jsonb_path_query_array(call, (need ->> 'within')::jsonpath, silent => true);
            for h in 0 .. jsonb_array_length(holders) - 1 loop
                problem := notify._value_problem(holders -> h #> path, need ->> 'form');
                exit when problem is not null;
            end loop;
        end if;
        if problem is not null then
            return 'the template of ' || kind || ' needs ' || (need ->> 'field') || problem;
        end if;
    end loop;
    return null;
end $$;

create or replace function notify._value_problem(value jsonb, form text) returns text
language plpgsql stable as $$
declare
    written constant text := value #>> '{}';
begin
    -- A null prints as nothing, and is a list without items. Only a link cannot do without its value.
    if value = 'null' and coalesce(form, 'list') = 'list' then
        return null;
    elsif written is null then
        return ', which is missing';
    elsif form is null then
        return null;
    end if;
    return case
        when form = 'filled' and written = '' then ' for its url, but that is empty'
        when form = 'list' and jsonb_typeof(value) <> 'array' then ' to be a list'
        when form = 'link' and written !~* '^\s*https?://[^/\\?#\s]' and notify._link_problem(written) is not null then
            ' to be an http:// or https:// address, or a path with one leading slash'
        when form = 'path' and notify._link_problem(written) is not null then ' to be a path with one leading slash'
    end;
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

-- The stored form. Format 1 has the six texts, and format 2 goes on with the locale, the data, and any envelope and attachments.
create or replace function notify._encode_content(
    subject text, body text, html text, url text, push_title text, push_body text,
    locale text, data jsonb, envelope text[], attachments notify.attachment[])
returns bytea language plpgsql stable as $$
declare
    encoded bytea := '\x000000000000';
begin
    if coalesce(subject, body, html, url, push_title, push_body) is not null then
        encoded := notify._content_field(subject) || notify._content_field(body) || notify._content_field(html)
            || notify._content_field(url) || notify._content_field(push_title) || notify._content_field(push_body);
    end if;
    if num_nonnulls(locale, data, envelope, attachments) > 0 then
        encoded := encoded || notify._content_field(locale) || notify._content_field(data::text);
    end if;
    if envelope is not null then
        encoded := encoded || notify._content_field('')
            || notify._content_field(envelope[1]) || notify._content_field(envelope[2]) || notify._content_field(envelope[3]);
    end if;
    if attachments is not null then
        encoded := encoded || (
            select string_agg(notify._content_field(a.name) || notify._content_field(a.type)
                || notify._content_field(octet_length(a.content)::text) || a.content, '' order by a.ordinality)
            from unnest(attachments) with ordinality a);
    end if;
    return encoded;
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
