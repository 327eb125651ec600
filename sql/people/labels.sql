-- A kind's label and description in a person's language. Applications ask for them through SQL, so i18n.Set cannot choose.

-- A locale's language, script and region. Norwegian has several names, and a Chinese region implies its script.
create or replace function notify._subtags(locale text) returns text[]
language sql immutable as $$
    select case
        when tags[1] in ('nb', 'nn') then 'no'::text || tags
        when tags[1] <> 'zh' or tags && '{hans,hant}' then tags
        when tags && '{tw,hk,mo}' then tags || 'hant'::text
        else tags || 'hans'::text
    end
    from string_to_array(lower(translate(split_part(btrim(locale), '.', 1), '_', '-') collate "C") collate "default", '-') tags
$$;

-- given is a text, or a list of translations. Each locale in turn finds the closest in its own language, and the first is the default.
create or replace function notify._translated(given jsonb, locales text[]) returns text
language plpgsql immutable as $$
begin
    if jsonb_typeof(given) is distinct from 'array' then
        return given #>> '{}';
    end if;
    return coalesce((
        select t.translation ->> 'text'
        from unnest(locales) with ordinality l (locale, turn), notify._subtags(l.locale) wanted,
            jsonb_array_elements(given) with ordinality t (translation, place), notify._subtags(t.translation ->> 'locale') offered
        where offered[1] = wanted[1]
        order by l.turn, (select count(*) from unnest(offered) tag where tag <> all (wanted)), cardinality(offered) desc, t.place
        limit 1), given -> 0 ->> 'text');
end $$;

-- part is label or description. Kinds of version 1 have no declaration.
create or replace function notify._kind_text(kind notify.kind, part text, locales text[]) returns text
language sql immutable as $$
    select coalesce(nullif(notify._translated(kind.declaration -> part, locales), ''),
        case part when 'label' then kind.label else kind.description end)
$$;
