-- Sets that the rules ask about.

-- The tenants that have reached their daily limit.
create or replace view notify._tenants_at_limit as
select t.id, t.name, t.daily_limit, u.day_ends_at from notify.tenant t join notify.daily_use u on u.tenant_id = t.id
where t.daily_limit is not null and u.used >= t.daily_limit and u.day_ends_at > now();

-- The unfinished batches that an operator or an application has cancelled.
create or replace view notify._cancelled_batches as
select id from notify.batch where finished_at is null and state = 'cancelled'
union all
select batch_id from notify.batch_cancellation where id > 0;

-- Opt-outs from all optional mail, which have no kind, and from single kinds.
create or replace view notify._all_opt_outs as
select tenant_id, address, null::integer as kind_id, created_at from notify.opt_out
union all
select tenant_id, address, kind_id, created_at from notify.kind_opt_out;
