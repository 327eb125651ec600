-- What runs share about a provider: its pace and its health.

-- What earlier runs left. A provider gets its rows when it is first used.
create or replace function notify._recall_provider(wanted text, its_channel notify.channel)
returns table (last_tenant_id integer, advertised_rate double precision, unavailable boolean, since_success interval, refused_senders integer[])
language plpgsql as $$
begin
    insert into notify.provider (name, channel) values (wanted, its_channel) on conflict do nothing;
    insert into notify.pace (provider) values (wanted) on conflict do nothing;
    return query
    select s.last_tenant_id, p.advertised_rate, s.unavailable, now() - s.last_success_at,
        array(select r.tenant_id from notify.refused_sender r where r.provider = wanted)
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
begin
    select * into r from jsonb_to_record(report) given (
        last_tenant integer, independent boolean, moved boolean, succeeded boolean, refusals integer, error text, unavailable boolean,
        senders jsonb);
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

    delete from notify.refused_sender
    where provider = reported and tenant_id in (select key::integer from jsonb_each_text(r.senders) where value = '');
    insert into notify.refused_sender (provider, tenant_id, reason)
    select reported, key::integer, value from jsonb_each_text(r.senders) where value <> ''
    on conflict (provider, tenant_id) do update set reason = excluded.reason;
end $$;
