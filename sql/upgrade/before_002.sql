-- What migration 002 needs, and cannot do itself now that it is released.

-- It updates this table while that has no primary key, which a publication of all tables would refuse.
alter table notify.channel_state replica identity full;

-- It drops a column that this view of version 1 reads, and calls that are under way need the view.
do $$
begin
    if to_regclass('notify.work') is not null then
        execute 'create or replace view notify.work as ' || replace(pg_get_viewdef('notify.work'::regclass), 'r.keyed', 'false');
    end if;
end $$;
