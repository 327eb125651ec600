-- Applications wait while this runs, so it rewrites no table that grows with the audience.
--
-- An application's call that is waiting resumes with the old function bodies, so whatever they
-- read or write keeps its name and its type.

-- A drain of version 2 stops at its next call, rather than work by the old rules.
drop function if exists notify.start_run, notify.extend_lease, notify.recover_runs, notify.release, notify.survey, notify.take,
    notify.take_from_pages, notify.take_attempt, notify.open_attempt, notify.reserve_slots, notify.record, notify.report_provider,
    notify.sweep, notify.finish_erasures, notify.erase_tenant;
