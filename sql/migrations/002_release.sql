-- Applications wait while this runs, so it rewrites no table that grows with the audience. That is
-- why a channel's name stays a value of the type notify.channel, which `kind sync` extends.
--
-- An application's call that is waiting resumes with the old function bodies, so whatever they
-- read or write keeps its name and its type.

-- A drain of version 1 stops at its next call, rather than work by the old rules.
drop function if exists notify.start_run, notify.renew_lease, notify.survey, notify.take, notify.take_attempt,
    notify.open_attempt, notify.reserve_slots, notify.record, notify.report_channel, notify.drain_state;

-- Their results change.
drop function if exists notify.audience, notify.due_work, notify.read_token;

-- Where the database was when it was last adopted. A dump or a template takes the row along, but
-- not the numbers that it records.
create table notify.home (
    singleton    boolean primary key default true check (singleton),
    database_oid oid not null,
    table_oid    oid not null,
    written_by   xid not null
);

create table notify.known_channel (
    name              notify.channel primary key,
    -- The application whose kinds file declares it. Null for one that is built in.
    app               text,
    -- The contact's attribute that holds the destination. Null if everyone has one.
    address_attribute text
);

alter table notify.tenant
    add from_address text,
    add app_url      text,
    add logo_url     text,
    add color        text,
    add footer       text,
    add locale       text,
    add time_zone    text,
    add daily_limit  integer;

-- The kinds that the person has turned on again since stopping all.
alter table notify.opt_out add except_kinds integer[] not null default '{}';

create table notify.kind_opt_out (
    tenant_id  integer,
    address    text collate "C",
    kind_id    integer,
    created_at timestamptz not null default now(),
    primary key (tenant_id, address, kind_id)
);

-- Transactions older than this one may still write something for the contact.
alter table notify.erasure add horizon xid;

-- A version of a kind's template, as store.Template has it.
create table notify.template (
    id     integer generated always as identity primary key,
    digest bytea not null unique,
    source jsonb not null,
    fields text[] not null,
    needs  jsonb not null
);

alter table notify.kind
    add urgent             boolean not null default false,
    -- Its entry in the kinds file, for telling what a sync changes.
    add declaration        jsonb,
    add template_id        integer references notify.template,
    add keep_content       boolean not null default false,
    add quiet_from         time,
    add quiet_until        time,
    -- A digest closes a period after its first item, or else at a time of day. Monday is 1, and null is every day.
    add digest_period      interval,
    add digest_time        time,
    add digest_weekday     integer,
    add digest_template_id integer references notify.template;
create index kind_quiet on notify.kind (id) where quiet_from is not null;

create type notify.attachment as (name text, content bytea, type text);

-- A batch's attachments are here too, under minus its id.
alter table notify.content
    add format       smallint not null default 1,
    add keep         boolean not null default false,
    add has_files    boolean not null default false,
    add template_id  integer,
    add queued_by    xid8,
    -- The contact's values for the template's fields, as they were at the call.
    add field_values text[],
    -- A digest's notifications, oldest first.
    add items        bigint[];

-- A batch's recipients wait here, frozen, until a drain reaches them. The arrays run in parallel.
create table notify.page (
    first_id     bigint primary key,
    batch_id     bigint not null,
    created_at   timestamptz not null default now(),
    -- When the first one not yet taken is due, and the time from each to the next.
    due_at       timestamptz not null,
    spacing      interval not null,
    tenant_id    integer not null,
    kind_id      integer,
    -- The channel that they are listed under until they are routed.
    channel      notify.channel not null,
    size         integer not null,
    taken        integer not null default 0,
    id_span      int8range not null,
    ref_span     int8range not null,
    ids          bigint[] not null,
    -- Null in the place of one who was taken out of turn.
    contact_refs bigint[] not null,
    addresses    text[] collate "C" not null,
    -- Each is a text[] in its text form.
    field_values text[] not null,
    -- Those whose address another recipient has too, and gets the mail for.
    sharing_refs bigint[] not null
);
alter table notify.page
    alter ids set storage external, alter contact_refs set storage external,
    alter addresses set storage external, alter field_values set storage external;
create index page_due on notify.page (batch_id, due_at, first_id);

-- Many claims of one page, in one row. Those that are simply accepted go from here to the history,
-- which spares each of them a row in the queue. For anything else, the bundle is untied into such rows.
create table notify.bundle (
    first_id     bigint primary key,
    run_id       bigint not null,
    batch_id     bigint not null,
    created_at   timestamptz not null,
    due_at       timestamptz not null,
    tenant_id    integer not null,
    kind_id      integer,
    optional     boolean not null,
    unsent       integer not null,
    sent         int8multirange not null default '{}',
    id_span      int8range not null,
    ref_span     int8range not null,
    ids          bigint[] not null,
    contact_refs bigint[] not null,
    addresses    text[] collate "C" not null,
    field_values text[] not null
) with (fillfactor = 50);
alter table notify.bundle
    alter ids set storage external, alter contact_refs set storage external,
    alter addresses set storage external, alter field_values set storage external;

-- Recipients who left a page together and are alike. The arrays run in parallel, with a row of field_values for each.
create type notify.page_part as (
    tenant_id integer, batch_id bigint, due_at timestamptz, created_at timestamptz, kind text, is_claimed boolean, optional boolean,
    ids bigint[], addresses text[], locales text[], bytes_each integer, field_values text[]);

-- What has yet to be decided when a row that is not ready falls due.
create type notify.open_question as enum ('route', 'address');

-- The first default is what existing rows get, without being written.
alter table notify.queue
    add awaits      notify.open_question default 'address',
    add urgent      boolean not null default false,
    -- The backup mailer may have sent it, so no other may.
    add with_backup boolean not null default false,
    -- Set, if only to '', while it waits to be folded into a digest.
    add digest_key  text collate "C",
    -- Its send_at, before which it joins no digest.
    add joins_at    timestamptz,
    -- Each insert compiles every check anew, so this is only what would send a row that must not go, or lose one.
    add constraint in_one_state check (
        case when ready then not deferred and awaits <> 'route' else attempt_key is null end) not valid;
alter table notify.queue alter awaits drop default;
create index queue_urgent on notify.queue (channel, lane, due_at, id) where ready and urgent;
create index queue_with_backup on notify.queue (id) where with_backup;

-- The claims that a run may send without a key before it next writes. A crash puts these in doubt, and no others.
create table notify.clearance (
    run_id    bigint references notify.run on delete cascade,
    provider  text,
    is_backup boolean not null,
    ids       int8multirange not null,
    primary key (run_id, provider)
);

-- Version 1 cleared nothing ahead, so all that its runs hold is in doubt, unless it goes under a key.
insert into notify.clearance
select r.id, 'version 1', false, case when not r.keyed then '{[0,9223372036854775807)}' else coalesce((
    select range_agg(int8range(q.id, q.id + 1)) from notify.queue q where q.ready and q.channel = 'push' and q.run_id = r.id), '{}') end
from notify.run r;
alter table notify.run drop keyed;

-- A provider is named after its channel, with " backup" after that for the backup mailer.
alter table notify.channel_state rename to provider;
alter table notify.provider drop constraint channel_state_pkey,
    add name        text,
    add independent boolean not null default false,
    -- When one of its deliveries last ended.
    add moved_at    timestamptz;
update notify.provider set name = channel, independent = channel = 'push', moved_at = last_success_at;
alter table notify.provider add primary key (name);

alter table notify.pace alter channel type text;
alter table notify.pace rename channel to provider;

alter table notify.attempt
    add provider  text not null default 'email',
    -- Whose keys they are, as channels.Limits has it. Empty if that is not known.
    add key_scope text not null default '',
    add partial   boolean not null default false;
alter table notify.attempt alter provider drop default;

-- Tenants whose sender a provider refused, and has not accepted since.
create table notify.refused_sender (
    provider  text,
    tenant_id integer,
    reason    text not null,
    since     timestamptz not null default now(),
    primary key (provider, tenant_id)
);

-- What a run is told of a delivery that it holds. store.Claim explains the fields.
create type notify.claim as (
    id                bigint,
    tenant_id         integer,
    lane              bigint,
    due_at            timestamptz,
    created_at        timestamptz,
    attempts          integer,
    tries             integer,
    seconds_since_try double precision,
    optional          boolean,
    maybe_duplicate   boolean,
    prompt            boolean,
    address           text,
    seconds_to_live   integer,
    kind              text,
    contact           text,
    locale            text,
    notification_id   bigint,
    obstacle          text,
    next              text,
    not_before        timestamptz,
    bytes             integer,
    field_values      text[],
    template_id       integer,
    content_format    smallint,
    content           bytea,
    content_key       bigint,
    subscription_id   bigint,
    subscription      bytea,
    subscription_key  bigint
);

-- One test of `where`, as internal/segment writes it.
create type notify.condition as (attribute text, test text, "values" text[], capitals text, smalls text);
alter type notify.selection add attribute all_tenants boolean, add attribute conditions notify.condition[];

alter table notify.batch
    -- The percentage of hard bounces at which it pauses itself. Null once `resume` has overridden the brake.
    add max_bounces  real default 5,
    add braked_for   text,
    -- How many it had mailed when the brake last counted them.
    add mailed_seen  integer not null default 0,
    -- The pages after the canary's are due at infinity until that has left, and then at held_until.
    add canary       integer,
    add hold         interval,
    add held_until   timestamptz,
    -- A recipient has chosen a channel that its kind does not list.
    add has_other_choices boolean not null default false,
    -- The time on each recipient's own clock at which it starts. starts_at is then the earliest of those.
    add local_start  timestamp,
    add spread       interval;

-- The batch whose mail caused it, unless something else would have too.
alter table notify.suppression add batch_id bigint;
create index suppression_batch on notify.suppression (batch_id, (reason = 'complained')) where batch_id is not null;

-- Deliveries up to this one keep the Message-ID that version 1 gave them.
alter table notify.installation add plain_ids_through bigint not null default 0;
update notify.installation set plain_ids_through = (select case when is_called then last_value else 0 end from notify.delivery_id);

-- Counts for monitoring, which outlive prune. Writers only append, so none waits for another; the sweep adds the rows up.
create table notify.tally (
    channel notify.channel not null,
    outcome text not null,
    count   bigint not null
);

-- Notifications whose text is kept a little longer, because their provider may yet report that it failed.
create table notify.recent_content (
    id          bigint primary key,
    contact_ref bigint not null,
    until       timestamptz not null
);
create index recent_content_until on notify.recent_content (until);

-- Tenants that are being erased, in steps.
create table notify.tenant_removal (
    tenant_id integer primary key,
    -- Transactions older than this one may still write something for the tenant.
    horizon   xid not null,
    -- How far this pass has read the history. Null between passes.
    after_id  bigint,
    passes    integer not null default 0,
    -- Nothing more could arrive when this pass began.
    is_last   boolean not null default false
);

-- Lets a tenant that comes back under its name find its opt-outs, without keeping the name.
create table notify.former_tenant (
    name_digest bytea primary key,
    tenant_id   integer not null
);

-- Notifications that an application has taken back, until a drain has ended their deliveries.
-- No index is unique, so that adding a row waits for nobody.
create table notify.cancellation (
    notification_id bigint not null,
    contact_ref     bigint not null
);
create index cancellation_notification on notify.cancellation (notification_id);

alter table notify.dedupe
    -- Its notification was cancelled before anything had left.
    add cancelled boolean not null default false,
    -- Of the arguments, if the call was one that replaces.
    add call_hash uuid;

alter table notify.history
    -- The notification that carries it.
    add digest_id bigint,
    -- It failed, and its notification was cancelled or replaced since.
    add withdrawn boolean not null default false,
    add urgent    boolean not null default false;

-- What routing needs to know of a message that has waited, and what carries over to its deliveries.
create type notify.unrouted as (
    id              bigint,
    batch_id        bigint,
    notification_id bigint,
    contact_ref     bigint,
    tenant_id       integer,
    kind_id         integer,
    address         text collate "C",
    key             text collate "C",
    field_values    text[],
    created_at      timestamptz,
    due_at          timestamptz,
    expires_at      timestamptz,
    urgent          boolean
);

-- Whom a digest is for. The address is set only if there is no contact.
create type notify.recipient as (contact_ref bigint, bare_address text collate "C");

-- How much of its daily limit a tenant has used. Only drains write here.
create table notify.daily_use (
    tenant_id   integer primary key,
    day_ends_at timestamptz not null,
    used        integer not null default 0,
    -- Those among the used whose outcome is not known yet.
    open_ids    bigint[] not null default '{}',
    -- When the limit last stopped holding mail, or will.
    held_until  timestamptz
);
create index daily_use_open on notify.daily_use (tenant_id) where open_ids <> '{}';
create index tenant_limited on notify.tenant (id) where daily_limit is not null;
