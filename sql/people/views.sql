-- Subscriptions, with the changes that applications have made since the last sweep.
create or replace view notify._subscriptions as
select s.id, s.contact_ref, s.endpoint_hash, s.created_at,
    coalesce(change.label, s.label) as label,
    coalesce(change.expires_at, s.expires_at) as expires_at,
    coalesce(change.secret, s.secret) as secret,
    case when change.id is null then s.key_id end as key_id
from notify.subscription s
left join lateral (select * from notify.subscription_change c where c.subscription_id = s.id order by c.id desc limit 1) change on true;

-- Each tenant's identity, with what a workspace takes from the shared tenant. The two From addresses
-- stay apart, because a template's comes between them. The shared tenant has only the second.
create or replace view notify._identities as
select t.id, t.name,
    case when not t.shared then t.from_address end as own_from_address,
    s.from_address as shared_from_address,
    coalesce(t.from_name, s.from_name) as from_name,
    coalesce(t.reply_to, s.reply_to) as reply_to,
    coalesce(t.app_url, s.app_url) as app_url,
    coalesce(t.logo_url, s.logo_url) as logo_url,
    coalesce(t.color, s.color) as color,
    coalesce(t.footer, s.footer) as footer,
    coalesce(t.locale, s.locale) as locale,
    coalesce(t.time_zone, s.time_zone) as time_zone
from notify.tenant t left join notify.tenant s on s.shared;
