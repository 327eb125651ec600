-- The checks on input. A function named *_problem returns what is wrong with a value, or null.
-- SQLSTATE NF002 is bad input and NF003 a guard's refusal. They are the CLI's exit codes 2 and 3.

create or replace function notify._bad_input(message text, hint text default '') returns void
language plpgsql as $$
begin
    raise exception using errcode = 'NF002', message = message, hint = hint;
end $$;

create or replace function notify._refuse(message text, hint text default '') returns void
language plpgsql as $$
begin
    raise exception using errcode = 'NF003', message = message, hint = hint;
end $$;

create or replace function notify._require_no(problem text) returns void
language plpgsql as $$
begin
    if problem is not null then
        perform notify._bad_input(problem);
    end if;
end $$;

-- A user's text as it appears in a message: quoted, escaped and short.
create or replace function notify._shown(value text) returns text
language sql stable as $$
    select coalesce(to_json(left(value, 80))::text, 'null')
$$;

create or replace function notify._name_problem(what text, name text) returns text
language sql stable as $$
    select case
        when name is null or btrim(name) = '' then what || ' is missing'
        when length(name) > 255 then what || ' is longer than 255 characters'
        when name ~ '[\x01-\x1f\x7f-\x9f]' then what || ' ' || notify._shown(name) || ' holds a control character'
    end
$$;

create or replace function notify._size_problem(what text, value text, most integer) returns text
language sql stable as $$
    select case when octet_length(value) > most then
        what || ' has ' || octet_length(value)::text || ' bytes; the limit is ' || most::text
    end
$$;

-- Go cannot decode JSON of any depth.
create or replace function notify._object_problem(what text, value jsonb, most integer) returns text
language sql stable as $$
    select case
        when jsonb_typeof(value) <> 'object' then what || ' must be a JSON object'
        when value @? 'strict $.**{1001}' then what || ' has more than 1000 levels of nesting'
        else notify._size_problem(what, value::text, most)
    end
$$;

-- A browser reads // and /\ as the start of another host.
create or replace function notify._link_problem(url text) returns text
language sql stable as $$
    select case
        when octet_length(url) > 2000 then notify._size_problem('url', url, 2000)
        when url !~ '^/(?:$|[^/])' or url ~ '[\\\x01-\x1f\x7f-\x9f]' then
            'unsafe url ' || notify._shown(url) || ': expected a path with one leading slash, and no backslash or control character'
    end
$$;

create or replace function notify._locale_problem(locale text) returns text
language sql stable as $$
    select case when locale !~ '^[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8}){0,3}$' then
        'locale ' || notify._shown(locale) || ' is not a language tag, such as de or pt-BR'
    end
$$;

create or replace function notify._contact_problem(id text, email text, name text, attributes jsonb) returns text
language sql stable as $$
    select coalesce(
        case when email is not null then notify._address_problem(email) end,
        notify._name_problem('contact id', id),
        notify._size_problem('name', name, 1000),
        notify._object_problem('attributes', attributes, 131072))
$$;

-- Other times are mistakes, such as a language's zero time or milliseconds taken for seconds.
create or replace function notify._time_problem(what text, moment timestamptz) returns text
language sql stable as $$
    select case when moment < '1970-01-01 00:00Z' or moment >= '3000-01-01 00:00Z' then
        what || ' must be in the years 1970 to 2999, but is ' || moment::text
    end
$$;
