-- Declaring channels, as a kinds file does.

create or replace function notify._channel_problem(channels jsonb) returns text
language sql stable as $$
    select min(case
        when coalesce(c.name, '') !~ '^[a-z][a-z0-9_]{0,29}$' then
            'channel ' || notify._shown(c.name) || ' must be named with 1 to 30 small letters, digits or _, starting with a letter'
        when exists (select from notify.known_channel k where k.name::text = c.name and k.app is null) then
            'channel ' || c.name || ' is built in, so it cannot be declared'
        when c.declarations > 1 then 'channel ' || c.name || ' is declared twice'
        when c.channels > 50 then 'a kinds file may declare 50 channels at most'
        when c.address is not null then notify._name_problem('the address of channel ' || c.name, c.address)
    end)
    from (
        select *, count(*) over (partition by name) as declarations, count(*) over () as channels
        from jsonb_to_recordset(channels) given (name text, address text)) c
$$;

-- PostgreSQL lets a new value of a type be used only once it is committed, so this is a transaction
-- of its own. A name means nothing until notify._declare_channels has made it a row.
create or replace function notify._reserve_channel_names(channels jsonb) returns void
language plpgsql as $$
declare
    name text;
begin
    perform notify._require_no(notify._channel_problem(channels));
    perform pg_advisory_xact_lock(hashtext('notify'), hashtext('channels'));
    for name in select c ->> 'name' from jsonb_array_elements(channels) c except select unnest(enum_range(null::notify.channel))::text loop
        execute format('alter type notify.channel add value if not exists %L', name);
    end loop;
end $$;

-- A channel that its file no longer lists stays, as queued work and preferences may name it.
create or replace function notify._declare_channels(application text, channels jsonb) returns void
language plpgsql as $$
declare
    declared record;
    earlier notify.known_channel;
begin
    for declared in select c.name::notify.channel, c.address from jsonb_to_recordset(channels) c (name text, address text) loop
        insert into notify.known_channel as k values (declared.name, application, declared.address)
        on conflict (name) do update set address_attribute = excluded.address_attribute where k.app = application;
        select * into earlier from notify.known_channel k where k.name = declared.name;
        if earlier.address_attribute is distinct from declared.address then
            perform notify._bad_input('app ' || earlier.app || ' declares channel ' || declared.name || ' with another address',
                'use the same address, or another name');
        end if;
    end loop;
end $$;
