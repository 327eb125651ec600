-- The counts for monitoring, which outlive prune.

create or replace function notify._tally_history() returns trigger
language plpgsql as $$
begin
    insert into notify.tally select channel, status, count(*) from added group by 1, 2;
    return null;
end $$;

create or replace trigger tally after insert on notify.history referencing new table as added execute function notify._tally_history();

create or replace function notify._add_up_tally() returns void
language sql as $$
    with added as (
        delete from notify.tally
        where ctid = any (array(select ctid from notify.tally for update skip locked)) and exists (select from notify.tally offset 200)
        returning *
    )
    insert into notify.tally select channel, outcome, sum(count) from added group by 1, 2
$$;
