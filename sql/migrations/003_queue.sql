-- Applications wait while this runs, so it rewrites no table that grows with the audience.
--
-- An application's call that is waiting resumes with the old function bodies, so whatever they
-- read or write keeps its name and its type.

-- A drain of version 2 stops at its next call, rather than work by the old rules.
drop function if exists notify.start_run, notify.extend_lease, notify.recover_runs, notify.release, notify.survey, notify.take,
    notify.take_from_pages, notify.take_attempt, notify.open_attempt, notify.reserve_slots, notify.record, notify.report_provider,
    notify.sweep, notify.finish_erasures, notify.erase_tenant;
drop function if exists notify.describe_members, notify.describe_claim, notify.due_items;
drop type notify.claim;

alter table notify.queue
    -- Each insert compiled this check anew, and notify._state now gives every row exactly one state.
    drop constraint in_one_state,
    -- The transaction that last gave the row its place in a lane. Null if that was before version 3.
    add placed_by    xid8,
    -- When it was due for its first try, if that is no longer due_at.
    add first_due_at timestamptz;
alter table notify.queue alter placed_by set default pg_current_xact_id();
create index queue_placed on notify.queue (placed_by) where placed_by is not null;

-- These two can be built beforehand, while applications run. See store/migrate/indexes.go.
create index if not exists queue_by_lane on notify.queue (lane, ready, channel, urgent, due_at, id) where lane is not null;
create index if not exists queue_by_digest on notify.queue (
    hashtextextended(case when contact_ref = 0 then address else '' end || ' ' || digest_key, contact_ref # kind_id::bigint << 40),
    coalesce(joins_at, created_at), id) where digest_key is not null;
drop index notify.queue_lane, notify.queue_urgent, notify.queue_waiting_batch;

-- Where a lane's work begins. A lane has a head for each combination of ready, channel and urgent.
create type notify.lane_head as (
    lane bigint, ready boolean, channel notify.channel, urgent boolean, tenant_id integer, due_at timestamptz, id bigint);

-- What the last survey knew. Losing it costs one look at the whole queue.
create unlogged table notify.bookmark (
    written_by xid8 primary key,
    seen       pg_snapshot not null,
    seen_at    timestamptz not null,
    heads      notify.lane_head[] not null
);

-- The column sent now has every id that has left the bundle, whichever way.
create index bundle_run on notify.bundle (run_id, first_id) where run_id is not null;

drop index notify.page_due;
create index page_due on notify.page (batch_id, due_at, first_id) where batch_id is not null;

-- The items of a digest that are only counted, because its list is full.
alter table notify.content add more_items integer not null default 0;

-- Notifications whose text is kept a little longer, because their provider may yet report that it failed.
create table notify.content_expiry (
    until         timestamptz not null,
    number        bigint generated always as identity,
    notifications notify.ended[] not null,
    primary key (until, number)
);
insert into notify.content_expiry (until, notifications)
select max(until), array_agg((contact_ref, id, null, null, null)::notify.ended) from notify.recent_content group by id / 1000;
drop table notify.recent_content;

-- No text up to sealed_through is in clear. That can move up to id_mark once the transactions in id_holders have ended.
alter table notify.installation
    add sealed_through bigint not null default 0,
    add id_mark        bigint not null default 0,
    add id_holders     text[] not null default '{}';

alter table notify.erasure
    -- The last pass left nothing undone. Null before the first.
    add is_settled       boolean,
    -- The notifications to the bare address. Once that is erased, nothing else leads to their text.
    add notification_ids bigint[];

-- Drains write to batches and subscriptions, so an application leaves its changes to those in these two tables.
create table notify.batch_cancellation (
    id           bigint generated always as identity primary key,
    batch_id     bigint not null,
    cancelled_at timestamptz not null default now()
);
create table notify.subscription_change (
    id              bigint generated always as identity,
    subscription_id bigint not null,
    contact_ref     bigint not null,
    endpoint_hash   bytea not null,
    label           text not null,
    -- A browser is taken away by letting it expire.
    expires_at      timestamptz not null,
    secret          bytea not null,
    primary key (subscription_id, id)
);

-- The last few deliveries of each kind and channel that failed over their content.
create table notify.content_failure (
    kind_id     integer,
    channel     notify.channel,
    delivery_id bigint,
    primary key (kind_id, channel, delivery_id)
);

create index batch_across_tenants on notify.batch (id) where spec ?| '{all_tenants,rest_of}';

-- A publication refuses deletes from a table that has neither a primary key nor this.
alter table notify.tally replica identity full;
alter table notify.cancellation replica identity full;
alter table notify.provider replica identity default;

-- Without a key, tools such as pg_repack pass this table over. Rewriting its row would make the database look like a copy.
alter table notify.home drop constraint home_pkey, replica identity full;

-- A refusal is about a From address, and has a row for each tenant whose mail that holds. The next drain
-- finds out again about the installation's own address, which the database does not know.
alter table notify.refused_sender
    add address    text,
    -- When the provider last refused it, give or take ten minutes.
    add refused_at timestamptz not null default now();
update notify.refused_sender r set address = lower(t.from_address) from notify.tenant t where t.id = r.tenant_id;
delete from notify.refused_sender where address is null;
alter table notify.refused_sender drop constraint refused_sender_pkey, add primary key (provider, address, tenant_id);

-- The roles that have rights in the schema. The purpose is app, reader, or the name of one function or view.
create table notify.named_role (
    name    text,
    purpose text,
    primary key (name, purpose)
);

-- The tenant that holds every contact, if there is one. All others are then its workspaces.
alter table notify.tenant add shared boolean not null default false;
create unique index tenant_shared on notify.tenant (shared) where shared;

-- The opt-outs that a contact has brought along from earlier addresses.
create table notify.contact_opt_out (
    contact_ref  bigint,
    tenant_id    integer,
    -- 0 for all optional mail, apart from except_kinds.
    kind_id      integer,
    except_kinds integer[] not null default '{}',
    -- The contact's own tenant and present address. No index finds a contact by address, and this is how opt-outs are lifted.
    home_id      integer not null,
    address      text collate "C",
    created_at   timestamptz not null default now(),
    primary key (contact_ref, tenant_id, kind_id)
);
create index contact_opt_out_address on notify.contact_opt_out (address);
create index opt_out_address on notify.opt_out (address);
create index kind_opt_out_address on notify.kind_opt_out (address);

-- An imported file said that the address bounces. That is not the person's word, so it does not follow them.
alter table notify.opt_out add is_bounce boolean not null default false;

-- There was a complaint too, although another reason has taken its place.
alter table notify.suppression add hides_complaint boolean not null default false;

-- The ids that a tenant had before it was removed and came back, which its earlier links still hold.
create table notify.former_tenant_id (
    former_id integer primary key,
    tenant_id integer not null
);

-- Links in mail that was sent before this name no contact.
alter table notify.installation add named_links_since timestamptz not null default now();

-- Claims now bring each recipient's contact_ref along, for the link.
alter type notify.page_part add attribute contact_refs bigint[];

-- What an unsubscribe link stands for. keeper is the tenant that records its choices: the shared one, or else the sender.
create type notify.link as (
    sender integer, keeper integer, address text collate "C", kind_id integer, locale text, contact_ref bigint, has_moved boolean);

-- The call gave both a contact and an address, so the mail does not follow the contact's.
alter table notify.content add has_own_address boolean not null default false;

create index template_with_sender on notify.template (id) where source ? 'from_address';
-- A workspace's messages to people who have left it, until a drain has ended their deliveries.
create table notify.departure (
    id          bigint generated always as identity primary key,
    contact_ref bigint not null,
    origin      bigint not null
);
create index departure_recipient on notify.departure (contact_ref, origin);

-- Its result gains a column. If an application's own view depends on it, it stays for that under another name, with the old columns.
do $$
declare
    kept name;
begin
    drop function if exists notify.settings;
exception when dependent_objects_still_exist then
    kept := 'settings_' || 'notify.settings'::regproc::oid;
    execute format('alter function notify.settings rename to %I', kept);
    execute format($define$
        create or replace function notify.%I(tenant text, contact text)
        returns table (kind text, label text, description text, required text[], channels text[], blocked text) language plpgsql stable as
        'begin return query select s.kind, s.label, s.description, s.required, s.channels, s.blocked from notify.settings(tenant, contact) s; end'
        $define$, kept);
end $$;
