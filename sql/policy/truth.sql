-- What a contact's values mean, in a template and in a batch's conditions.

-- A template field's value as text. JSON's false is empty, so that {{if .flag}} works.
create or replace function notify._field_value(field text, id text, email text, name text, attributes jsonb) returns text
language sql immutable as $$
    select case field
        when 'id' then id collate "default"
        when 'email' then coalesce(email, '')
        when 'name' then name
        else coalesce(nullif(attributes -> field, 'false') #>> '{}', '')
    end
$$;

-- Files hold only text, so an attribute's words can be false too. internal/render/tmpl has the same rule for {{if}}.
create or replace function notify._is_true(attribute text, value text) returns boolean
language sql immutable as $$
    select case
        when value is null or value = '' then false
        when attribute in ('id', 'email', 'name') then true
        when value like '%0.0%' then value collate "C" !~ '^-?0\.0+$'
        else lower(value collate "C") <> all ('{false,no,off,f,n,0,[],"{}"}')
    end
$$;

-- Whether a text is one of a condition's values, whatever its case.
create or replace function notify._is_listed(k notify.condition, value text) returns boolean
language sql immutable as $$
    select case when k.capitals is null then lower(value collate "C") else translate(lower(value collate "C"), k.capitals, k.smalls) end
        = any (k."values")
$$;

-- The same for any member of a list, which an import stores as text. An empty list is like no value.
create or replace function notify._has_listed_member(k notify.condition, list text) returns boolean
language plpgsql immutable as $$
begin
    return (
        select coalesce(bool_or(notify._is_listed(k, coalesce(member, ''))), '' = any (k."values"))
        from jsonb_array_elements_text(list::jsonb) member);
exception when data_exception or program_limit_exceeded then
    return notify._is_listed(k, list);
end $$;

-- 2 if the condition holds, 0 if it does not, and 1 if the value cannot be put in its order.
create or replace function notify._condition_result(k notify.condition, value text) returns integer
language sql immutable as $$
    select case
        when k.test in ('has', 'lacks') then 2 * ((k.test = 'has') = notify._is_true(k.attribute, value))::integer
        when k.test in ('in', 'notin') then 2 * ((k.test = 'in') = case
            when value like '[%' then notify._has_listed_member(k, value)
            else notify._is_listed(k, coalesce(value, ''))
        end)::integer
        when value is null then 0
        else coalesce(2 * (strpos(k.test, substr('<=>', 2 + case
            -- Only a date has a hyphen after its first character. A time counts as its day.
            when strpos(substr(k."values"[1], 2), '-') > 0 then
                case when value collate "C" ~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ])'
                    then sign(bttextcmp(left(value, 10) collate "C", k."values"[1]))::integer end
            when value collate "C" ~ '^[-+]?[0-9]+(?:\.[0-9]+)?$' and octet_length(value) < 100
                then sign(value::numeric - k."values"[1]::numeric)::integer
        end, 1)) > 0)::integer, 1)
    end
$$;

-- The same for a contact. It is null where there is no condition.
create or replace function notify._meets(k notify.condition, id text, email text, name text, attributes jsonb) returns integer
language sql immutable as $$
    select case when k.test is not null then notify._condition_result(k, case k.attribute
        when 'id' then id when 'email' then email when 'name' then nullif(name, '') else attributes ->> k.attribute
    end collate "C") end
$$;
