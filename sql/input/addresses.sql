-- The one rule for addresses, wherever they come from: an application's SQL, the CLI or an import.

-- A label of a domain in punycode (RFC 3492), without the xn-- before it.
create or replace function notify._punycode(label text) returns text
language plpgsql immutable strict as $$
declare
    digits constant text := 'abcdefghijklmnopqrstuvwxyz0123456789';
    points constant integer[] := array(select ascii(letter) from unnest(string_to_array(label, null)) letter);
    encoded text := regexp_replace(label, '[^\x01-\x7f]', '', 'g');
    plain constant integer := length(encoded);
    handled integer := plain;
    reached integer := 128;
    bias integer := 72;
    delta bigint := 0;
    wanted integer;
    point integer;
    rest bigint;
    threshold integer;
    step integer;
begin
    encoded := encoded || case when plain > 0 then '-' else '' end;
    for wanted in select distinct p from unnest(points) p where p >= 128 order by p loop
        delta := delta + (wanted - reached)::bigint * (handled + 1);
        foreach point in array points loop
            delta := delta + (point < wanted)::integer;
            continue when point <> wanted;
            -- Write delta as a number of variable length.
            rest := delta;
            step := 36;
            loop
                threshold := least(greatest(step - bias, 1), 26);
                exit when rest < threshold;
                encoded := encoded || substr(digits, (threshold + (rest - threshold) % (36 - threshold))::integer + 1, 1);
                rest := (rest - threshold) / (36 - threshold);
                step := step + 36;
            end loop;
            encoded := encoded || substr(digits, rest::integer + 1, 1);
            -- Adapt the bias to it.
            delta := delta / case when handled = plain then 700 else 2 end;
            handled := handled + 1;
            delta := delta + delta / handled;
            step := 0;
            while delta > 455 loop
                delta := delta / 35;
                step := step + 36;
            end loop;
            bias := step + 36 * delta / (delta + 38);
            delta := 0;
        end loop;
        delta := delta + 1;
        reached := wanted + 1;
    end loop;
    return encoded;
end $$;

-- Drops what pasting adds, and writes the domain as DNS has it. What is left outside ASCII is malformed.
create or replace function notify._ascii_address(address text) returns text
language plpgsql immutable strict as $$
declare
    parts text[];
    domain text;
begin
    if octet_length(address) > 1024 then
        return address;
    end if;
    address := regexp_replace(address, '[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]', '', 'g');
    address := btrim(address, E' \t\r\n' || U&'\00a0\202f\3000\200c\200d');
    parts := regexp_match(address, '^([\x01-\x7f]*@)([^@]*)$');
    -- lower() knows other alphabets only in some databases. With their accents split off, these capitals are all that is in common use.
    domain := lower(translate(lower(normalize(parts[2], nfkd) collate "C"),
        'ÆÐØÞĐĦŁŊŒŦẞƏΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЂЄЅІЈЉЊЋЏҐ。',
        'æðøþđħłŋœŧßəαβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџґ.') collate "default");
    -- Punctuation, such as a curly quote at the end, is a mistake and no part of a name.
    if domain is null or domain ~ '[\u0080-\u00b6\u00b8-\u00bf\u2010-\u206f\u3001\u3008-\u3011\ue000-\uf8ff\ufffd]' then
        return address;
    end if;
    return parts[1] || array_to_string(array(
        select case when octet_length(label) = length(label) then label else 'xn--' || notify._punycode(label) end
        from unnest(string_to_array(normalize(domain, nfc), '.')) label), '.');
end $$;

-- Addresses are stored in this form, which makes every comparison ignore case.
create or replace function notify._normal_address(address text) returns text
language sql immutable as $$
    select nullif(lower(case
        when octet_length(address) = length(address) then btrim(address, E' \t\r\n')
        else notify._ascii_address(address)
    end collate "C"), '')
$$;

create or replace function notify._address_problem(address text) returns text
language sql stable as $$
    select case
        when address is null then 'the address is missing'
        when octet_length(address) > 254 or address collate "C" !~
            '^[a-z0-9!#$%&''*+/=?^_`{|}~-]+(?:\.[a-z0-9!#$%&''*+/=?^_`{|}~-]+)*'
            '@(?:localhost|(?:[a-z0-9]+(?:-+[a-z0-9]+)*\.)+[a-z][a-z0-9-]*[a-z0-9])$'
        then case
            when address ~ '@.*[\s,;/|&].*@' then notify._shown(address) || ' holds two addresses or more: give each a contact of its own'
            else 'malformed address ' || notify._shown(address) || ': expected name@example.org, in ASCII before the @'
        end
    end
$$;

create or replace function notify._valid_address(address text) returns text
language plpgsql as $$
begin
    address := notify._normal_address(address);
    perform notify._require_no(notify._address_problem(address));
    return address;
end $$;
