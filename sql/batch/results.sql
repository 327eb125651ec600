-- What came of the mail that was sent.

-- An opt-out is put down to the last optional mail that its address got from the tenant before it, or for the shared tenant from any.
create or replace function notify._mail_before(tenant integer, email text, kind integer, opted_out_at timestamptz)
returns table (id bigint, tenant_id integer, kind_id integer) language sql stable as $$
    select h.id, h.tenant_id, h.kind_id from notify.history h
    where h.address = email and (h.tenant_id = tenant or tenant = (select notify._shared_tenant()))
        and h.channel = 'email' and h.status = 'sent' and h.optional
        and h.created_at <= opted_out_at and (kind is null or h.kind_id = kind)
    order by h.finished_at desc limit 1
$$;

-- Only the opt-outs of its own recipients are traced, so a small batch costs little in a large tenant.
create or replace function notify._batch_results(this_batch bigint)
returns table (delivered bigint, bounced bigint, complained bigint, unsubscribed bigint)
language plpgsql stable strict set enable_mergejoin = off set jit = off set plan_cache_mode = force_custom_plan as $$
declare
    b record;
begin
    select tenant_id, notify._home(tenant_id) as home, finalized_at into b from notify.batch where id = this_batch;
    return query
    select count(*) filter (where provider_status = 'delivered'), count(*) filter (where provider_status = 'bounced'),
        count(*) filter (where provider_status = 'complained'),
        (select count(distinct h.id) from notify.history h join notify._all_opt_outs o using (address)
            where h.batch_id = this_batch and h.status = 'sent' and o.tenant_id in (b.tenant_id, b.home) and o.created_at >= b.finalized_at
                and h.id = (select id from notify._mail_before(o.tenant_id, o.address, o.kind_id, o.created_at)))
    from notify.history where batch_id = this_batch;
end $$;

-- Counts the deliveries that ended in the period, and what was heard of them. per is tenant, kind, day or empty.
create or replace function notify._stats(period interval, per text, tenant text)
returns table (name text, sent bigint, failed bigint, skipped bigint, cancelled bigint,
    delivered bigint, bounced bigint, complained bigint, unsubscribed bigint)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set timezone = 'UTC' set jit = off set plan_cache_mode = force_custom_plan as $$
declare
    only_tenant constant integer := case when tenant is not null then notify._find_tenant(tenant) end;
    home constant integer := notify._home(only_tenant);
    since constant timestamptz := now() - period;
    epoch constant date := '2000-01-01';
begin
    return query
    with counted as (
        select case per when 'tenant' then tenant_id when 'kind' then kind_id when 'day' then finished_at::date - epoch end as key,
            status::text, provider_status, count(*) as n
        from notify.history where finished_at >= since and (only_tenant is null or tenant_id = only_tenant)
        group by 1, history.status, 3
        union all
        select case per when 'tenant' then tenant_id when 'kind' then kind_id when 'day' then at::date - epoch end, 'unsubscribed', null, 1
        from (
            select distinct on (mail.id) mail.tenant_id, mail.kind_id, o.created_at as at
            from notify._all_opt_outs o, notify._mail_before(o.tenant_id, o.address, o.kind_id, o.created_at) mail
            where o.created_at >= since
                and (only_tenant is null or o.tenant_id in (only_tenant, home) and mail.tenant_id = only_tenant)) unsubscribes
        union all
        select null, null, null, 0 where per = ''
    )
    select case per
            when 'tenant' then (select t.name from notify.tenant t where t.id = c.key) collate "default"
            when 'kind' then (select k.name from notify.kind k where k.id = c.key)
            when 'day' then to_char(epoch + c.key, 'YYYY-MM-DD')
        end,
        sum(n * (status = 'sent' is true)::integer)::bigint, sum(n * (status = 'failed' is true)::integer)::bigint,
        sum(n * (status = 'skipped' is true)::integer)::bigint, sum(n * (status = 'cancelled' is true)::integer)::bigint,
        sum(n * (provider_status = 'delivered' is true)::integer)::bigint, sum(n * (provider_status = 'bounced' is true)::integer)::bigint,
        sum(n * (provider_status = 'complained' is true)::integer)::bigint, sum(n * (status = 'unsubscribed' is true)::integer)::bigint
    from counted c group by c.key order by 1;
end $$;

-- A view's functions run with its reader's rights, so this one has the owner's. It gives either the progress or the results.
create or replace function notify._batch_figures(
    this_batch bigint, of_results boolean,
    out status text, out pending integer, out sent integer, out failed integer, out skipped integer, out cancelled integer,
    out delivered bigint, out bounced bigint, out complained bigint, out unsubscribed bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    if of_results then
        select r.* into delivered, bounced, complained, unsubscribed from notify._batch_results(this_batch) r;
    else
        select b.status, b.pending, b.sent, b.failed, b.skipped, b.cancelled into status, pending, sent, failed, skipped, cancelled
        from notify._batches b where b.id = this_batch;
    end if;
end $$;
