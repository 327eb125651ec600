-- Applications wait while this runs, so it rewrites no table that grows with the audience.
--
-- An application's call that is waiting resumes with the old function bodies, so whatever they
-- read or write keeps its name and its type.

-- A drain of version 2 stops at its next call, rather than work by the old rules.
drop function if exists notify.start_run, notify.extend_lease, notify.recover_runs, notify.release, notify.survey, notify.take,
    notify.take_from_pages, notify.take_attempt, notify.open_attempt, notify.reserve_slots, notify.record, notify.report_provider,
    notify.sweep, notify.finish_erasures, notify.erase_tenant;

-- A refusal is about a From address, and has a row for each tenant whose mail that holds. The next drain
-- finds out again about the installation's own address, which the database does not know.
alter table notify.refused_sender drop constraint refused_sender_pkey,
    add address    text,
    -- When the provider last refused it, give or take ten minutes.
    add refused_at timestamptz not null default now();
update notify.refused_sender r set address = lower(t.from_address) from notify.tenant t where t.id = r.tenant_id;
delete from notify.refused_sender where address is null;
alter table notify.refused_sender add primary key (provider, address, tenant_id);
