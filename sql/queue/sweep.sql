-- The tidying that goes on beside sending. It waits for no application, and passes over whatever one has locked.

-- One step. It says whether more may be left, and which tenants are being removed.
create or replace function notify._sweep(most integer, most_erasures integer, out more boolean, out removals integer[])
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    more := notify._finish_erasures(most_erasures) >= most_erasures;
    more := notify._settle_departures(most_erasures) >= most_erasures or more;
    more := notify._settle_cancellations(most) >= most or more;
    perform notify._apply_batch_cancellations();
    more := notify._cancel_pages(most) >= most or more;
    more := notify._apply_subscription_changes(most) >= most or more;
    perform notify._delete_expired_subscriptions(most);
    more := notify._erase_expired_content(most) >= most or more;

    perform notify._check_brake(b.id) from notify._running_batches b
    where exists (select from notify.suppression s where s.batch_id = b.id offset 0);
    perform notify._end_canaries(), notify._close_batches(), notify._add_up_tally();
    removals := array(select tenant_id from notify.tenant_removal);
end $$;
