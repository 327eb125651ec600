-- Subscriptions, with the changes that applications have made since the last sweep.
create or replace view notify._subscriptions as
select s.id, s.contact_ref, s.endpoint_hash, s.created_at,
    coalesce(change.label, s.label) as label,
    coalesce(change.expires_at, s.expires_at) as expires_at,
    coalesce(change.secret, s.secret) as secret,
    case when change.id is null then s.key_id end as key_id
from notify.subscription s
left join lateral (select * from notify.subscription_change c where c.subscription_id = s.id order by c.id desc limit 1) change on true;
