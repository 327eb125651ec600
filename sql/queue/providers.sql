-- What runs share about a provider: its pace and its health.

-- What earlier runs left. A provider gets its rows when it is first used.
create or replace function notify._recall_provider(wanted text, its_channel notify.channel)
returns table (last_tenant_id integer, advertised_rate double precision, unavailable boolean, since_success interval, refused_senders jsonb)
language plpgsql as $$
begin
    insert into notify.provider (name, channel) values (wanted, its_channel) on conflict do nothing;
    insert into notify.pace (provider) values (wanted) on conflict do nothing;
    delete from notify.refused_sender where ctid = any (array(
        select ctid from notify.refused_sender where provider = wanted and refused_at < now() - interval '1 day' for update skip locked));
    return query
    select s.last_tenant_id, p.advertised_rate, s.unavailable, now() - s.last_success_at,
        (select jsonb_agg(sender) from (
            select r.address, max(r.reason) as reason, array_agg(r.tenant_id) as tenants, extract(epoch from now() - min(r.since))::bigint as age
            from notify.refused_sender r where r.provider = wanted group by r.address) sender)
    from notify.provider s join notify.pace p on p.provider = s.name where s.name = wanted;
end $$;

-- Grants the next slots of the shared pace if the first is at most lookahead away, and returns
-- the wait until it. Nothing is reserved further ahead, so a Retry-After holds every run at once.
-- A grant lost in a database crash costs nothing, so it does not wait for the disk.
create or replace function notify._reserve_slots(
    wanted text, spacing interval, slots integer, lookahead interval, out granted boolean, out wait interval)
language plpgsql as $$
declare
    first_slot timestamptz;
begin
    perform set_config('synchronous_commit', 'off', true);
    select greatest(last_slot_at + spacing, blocked_until) into first_slot from notify.pace where provider = wanted for update;
    first_slot := greatest(first_slot, clock_timestamp());
    granted := first_slot <= clock_timestamp() + lookahead;
    if granted and spacing > '0' then
        update notify.pace set last_slot_at = first_slot + spacing * (slots - 1) where provider = wanted;
    end if;
    wait := first_slot - clock_timestamp();
end $$;

-- A provider's health and whose turn it is, as one run saw them since its last report.
create or replace function notify._report_provider(reported text, report jsonb) returns void
language plpgsql as $$
declare
    r record;
    sender record;
begin
    select * into r from jsonb_to_record(report) given (
        last_tenant integer, independent boolean, moved boolean, succeeded boolean, refusals integer, error text, unavailable boolean,
        refused_senders jsonb, accepted_senders text[]);
    update notify.provider set
        last_tenant_id = coalesce(nullif(r.last_tenant, 0), last_tenant_id),
        independent = independent or r.independent,
        moved_at = case when r.moved then now() else moved_at end,
        refusals_in_row = case when r.succeeded then 0 else refusals_in_row end + r.refusals,
        last_success_at = case when r.succeeded then now() else last_success_at end,
        last_error = coalesce(nullif(r.error, ''), last_error),
        last_error_at = case when r.error <> '' then now() else last_error_at end,
        unavailable = r.unavailable or (unavailable and not r.succeeded)
    where name = reported;

    -- The provider's row is locked by now, so two runs never write these at once.
    delete from notify.refused_sender where provider = reported and address = any (r.accepted_senders);
    for sender in select * from jsonb_to_recordset(r.refused_senders) given (address text, reason text, tenants integer[]) loop
        perform notify._store_refused_sender(reported, sender.address, sender.reason, coalesce(sender.tenants, '{}'));
    end loop;
end $$;

-- Thousands of tenants may share an address that is probed each minute, so a row is rewritten only every ten minutes.
create or replace function notify._store_refused_sender(refuser text, sender text, words text, tenants integer[]) returns void
language sql as $$
    delete from notify.refused_sender
    where provider = refuser and address = sender and tenant_id not in (select unnest(tenants));
    update notify.refused_sender set reason = words, refused_at = now()
    where provider = refuser and address = sender and refused_at < now() - interval '10 minutes';
    insert into notify.refused_sender (provider, address, tenant_id, reason)
    select refuser, sender, unnest(tenants), words on conflict do nothing;
$$;

-- Makes up to most deliveries due that a drain put off for this reason, and returns how many.
create or replace function notify._end_postponement(why text, longest interval, most integer) returns integer
language sql as $$
    with ended as (
        update notify.queue set due_at = now()
        where id = any (array(
            select id from notify.queue where not ready and due_at > now() and due_at <= now() + longest and reason = why
            order by due_at limit most for update skip locked))
        returning id)
    select count(*)::integer from ended
$$;
