-- Tables that grow with the audience have no foreign keys. A check costs more than the insert
-- itself, and it locks the parent row, through which an application could hold up a drain.
--
-- Every table with a secret has the same three columns, so that one loop seals and rotates them
-- all: id, secret and key_id, which is null while the secret is still in clear.

create type notify.channel as enum ('email', 'push');
create type notify.final_status as enum ('failed', 'cancelled', 'skipped', 'sent');
create type notify.batch_state as enum ('draft', 'active', 'paused', 'cancelled');

create table notify.installation (
    singleton        boolean primary key default true check (singleton),
    schema_version   integer not null default 0,
    functions_digest text not null default '',
    -- Runs are numbered under this row's lock, so that they become visible in order.
    last_run_id      bigint not null default 0,
    last_drain_at    timestamptz,
    -- Unsubscribe tokens depend on this alone, so they outlive key rotation, prune and erasure.
    token_secret     bytea not null
);
insert into notify.installation (token_secret)
select string_agg(uuid_send(gen_random_uuid()), '') from generate_series(1, 8);

-- Check values of the keys that may have sealed something.
create table notify.secret_key (
    key_id        bigint primary key,
    first_used_at timestamptz not null default now()
);

create table notify.tenant (
    id        integer generated always as identity primary key,
    name      text collate "C" not null unique,
    from_name text,
    reply_to  text,
    paused    boolean not null default false
);
create index tenant_paused on notify.tenant (id) where paused;

-- People

create table notify.contact (
    -- ref is ours and never reused; id is the application's.
    ref        bigint generated always as identity primary key,
    tenant_id  integer not null,
    id         text collate "C" not null,
    email      text collate "C",
    name       text not null,
    -- Holds no null or empty values, so that having a key means having a value.
    attributes jsonb not null,
    unique (tenant_id, id)
);

-- Removed contacts whose deliveries a drain has yet to check once more.
create table notify.erasure (
    contact_ref bigint primary key,
    tenant_id   integer not null,
    -- Set if mail to the bare address, up to delivery last_id, was this person's too.
    address     text collate "C",
    last_id     bigint
);
create index erasure_address on notify.erasure (address) where address is not null;

create table notify.contact_group (
    id        integer generated always as identity primary key,
    tenant_id integer not null references notify.tenant,
    name      text collate "C" not null,
    unique (tenant_id, name)
);

create table notify.subgroup (
    parent_id integer references notify.contact_group on delete cascade,
    child_id  integer references notify.contact_group on delete cascade,
    primary key (parent_id, child_id)
);

-- One contact's memberships are found through their tenant's groups, which spares imports an index.
create table notify.membership (
    contact_ref bigint,
    group_id    integer,
    primary key (group_id, contact_ref)
);

-- Consent

create table notify.suppression (
    address    text collate "C" primary key,
    reason     text not null,
    created_at timestamptz not null default now()
);

create table notify.opt_out (
    tenant_id  integer,
    address    text collate "C",
    created_at timestamptz not null default now(),
    primary key (tenant_id, address)
);

create table notify.kind (
    id          integer generated always as identity primary key,
    name        text collate "C" not null unique,
    app         text not null,
    label       text not null,
    description text not null,
    required    notify.channel[] not null,
    recommended notify.channel[] not null,
    meta        jsonb not null,
    active      boolean not null
);

create table notify.preference (
    contact_ref bigint,
    kind_id     integer,
    channels    notify.channel[] not null,
    primary key (contact_ref, kind_id)
);

-- Push

create table notify.vapid_key (
    id         bigint primary key default 1 check (id = 1),
    public_key text not null,
    secret     bytea not null,
    key_id     bigint not null
);

-- Retiring a subscription deletes its row.
create table notify.subscription (
    id            bigint generated always as identity primary key,
    contact_ref   bigint not null,
    endpoint_hash bytea not null,
    label         text not null,
    expires_at    timestamptz not null,
    created_at    timestamptz not null default now(),
    secret        bytea not null,
    key_id        bigint,
    unique (endpoint_hash, contact_ref)
);
create index subscription_contact on notify.subscription (contact_ref);
create index subscription_unsealed on notify.subscription (id) where key_id is null;
create index subscription_expiry on notify.subscription (expires_at) where expires_at < 'infinity';

-- Messages

-- A notification's text. Its id is that of the notification's first delivery.
create table notify.content (
    id     bigint primary key,
    secret bytea not null,
    key_id bigint
);
create index content_unsealed on notify.content (id) where key_id is null;

-- A digest of tenant, kind, recipient and key. It names nobody, so it is kept for good.
create table notify.dedupe (
    digest          uuid primary key,
    notification_id bigint not null
);

create table notify.batch (
    id           bigint generated always as identity primary key,
    tenant_id    integer not null references notify.tenant,
    key          text,
    -- Content and selection, as notify.resolve_selection reads them. Null once pruned.
    spec         jsonb,
    spec_digest  bytea not null,
    subject      text not null,
    state        notify.batch_state not null default 'draft',
    target       integer not null,
    fingerprint  text,
    last_error   text,
    -- Frozen when the last delivery ends, so that listing never recounts the past.
    final_counts integer[],
    created_by   text not null,
    created_at   timestamptz not null default now(),
    finalized_by text,
    finalized_at timestamptz,
    starts_at    timestamptz,
    started_at   timestamptz,
    paused_at    timestamptz,
    cancelled_at timestamptz,
    finished_at  timestamptz,
    unique (tenant_id, key)
);
create index batch_unfinished on notify.batch (state, starts_at) where finished_at is null and state <> 'draft';

-- Deliveries: unfinished ones in queue, finished ones in history.

create sequence notify.delivery_id;

create table notify.queue (
    id               bigint primary key default nextval('notify.delivery_id'),
    batch_id         bigint,
    notification_id  bigint,
    -- A lane is drained in order: one for each batch, and one for each tenant's notifications.
    lane             bigint generated always as (coalesce(batch_id, -tenant_id)) stored,
    -- Deliveries with the same contact_ref and origin carry one message to one person.
    origin           bigint generated always as (coalesce(notification_id, -batch_id)) stored,
    -- 0 for a bare address.
    contact_ref      bigint not null,
    subscription_id  bigint,
    -- The run that claimed the row last, or 0.
    run_id           bigint not null default 0,
    created_at       timestamptz not null default now(),
    due_at           timestamptz not null,
    expires_at       timestamptz,
    tenant_id        integer not null,
    kind_id          integer,
    channel          notify.channel not null,
    attempts         integer not null default 0,
    -- 1 or 2: the place in a fallback chain. 0: it goes on its own.
    step             smallint not null,
    optional         boolean not null,
    deferred         boolean not null,
    -- Notifications and fallbacks stay out of the lane index until they are due, so that
    -- tenants with only future work cost a drain nothing.
    ready            boolean not null,
    cancel_requested boolean not null default false,
    maybe_duplicate  boolean not null default false,
    attempt_key      uuid,
    -- An e-mail address, or a browser's label.
    address          text collate "C",
    key              text collate "C",
    -- A batch recipient's values for the template's fields, frozen by finalize.
    field_values     text[],
    reason           text,
    tries            jsonb
-- A claim changes no indexed column, and with half of each page free it touches no index.
) with (fillfactor = 48);
create index queue_lane on notify.queue (channel, lane, due_at, id) where ready;
create index queue_waiting on notify.queue (due_at) where not ready;
create index queue_waiting_batch on notify.queue (batch_id) where not ready and batch_id is not null;
create index queue_recipient on notify.queue (contact_ref, origin);
-- Batches are left out: an index on their addresses would slow finalize down.
create index queue_address on notify.queue (address) where batch_id is null;
create index queue_key on notify.queue (key) where key is not null;
create index queue_cancel_requested on notify.queue (id) where cancel_requested;

create table notify.history (
    id              bigint primary key,
    batch_id        bigint,
    notification_id bigint,
    origin          bigint generated always as (coalesce(notification_id, -batch_id)) stored,
    contact_ref     bigint not null,
    subscription_id bigint,
    created_at      timestamptz not null default now(),
    finished_at     timestamptz not null default now(),
    expires_at      timestamptz,
    tenant_id       integer not null,
    kind_id         integer,
    channel         notify.channel not null,
    status          notify.final_status not null,
    attempts        integer not null default 0,
    step            smallint not null default 0,
    optional        boolean not null default false,
    maybe_duplicate boolean not null default false,
    attempt_key     uuid,
    address         text collate "C",
    key             text collate "C",
    -- Kept for failed deliveries only, which can be retried.
    field_values    text[],
    reason          text,
    tries           jsonb,
    provider_id     text collate "C",
    -- What the provider's webhooks reported later.
    provider_status text,
    provider_detail text,
    provider_at     timestamptz
);
create index history_batch on notify.history (batch_id, status) where batch_id is not null;
create index history_recipient on notify.history (contact_ref, origin);
create index history_address on notify.history (address);
create index history_key on notify.history (key) where key is not null;
create index history_provider_id on notify.history (provider_id) where attempt_key is not null;

-- Draining

-- A run that ends cleanly deletes its row. A row with a lapsed lease is the trace of a crash.
create table notify.run (
    id          bigint primary key,
    lease_until timestamptz not null,
    -- Whether its mailer commits an attempt before each request.
    keyed       boolean not null,
    key_id      bigint not null
);

-- A request with an idempotency key that has had no definite answer.
create table notify.attempt (
    id            bigint generated always as identity primary key,
    key           uuid not null unique,
    channel       notify.channel not null,
    run_id        bigint not null,
    delivery_ids  bigint[] not null,
    replays       integer not null default 0,
    server_errors integer not null default 0,
    created_at    timestamptz not null default now(),
    due_at        timestamptz not null default now(),
    secret        bytea not null,
    key_id        bigint not null
);
alter table notify.attempt alter secret set storage external;

-- The request budget that all runs share.
create table notify.pace (
    channel         notify.channel primary key,
    last_slot_at    timestamptz not null default 'epoch',
    blocked_until   timestamptz not null default 'epoch',
    advertised_rate double precision not null default 0
);
insert into notify.pace (channel) values ('email'), ('push');

create table notify.channel_state (
    channel         notify.channel primary key,
    -- The tenant whose turn it was last.
    last_tenant_id  integer not null default 0,
    unavailable     boolean not null default false,
    refusals_in_row integer not null default 0,
    last_success_at timestamptz,
    last_error      text,
    last_error_at   timestamptz
);
insert into notify.channel_state (channel) values ('email'), ('push');

-- Who a batch is for, with every name looked up.
create type notify.selection as (
    tenant_id          integer,
    group_ids          integer[],
    contact_refs       bigint[],
    excluded_group_ids integer[],
    everyone           boolean,
    rest_of            bigint,
    kind_id            integer,
    required           notify.channel[],
    recommended        notify.channel[],
    fields             text[],
    attribute_fields   text[]
);

-- The people of an audience who share a verdict and lack the same fields.
create type notify.audience_slice as (
    verdict    text,
    lacking    text[],
    people     bigint,
    overlap    bigint,
    hash_sum   numeric,
    sample_ref bigint
);

-- What the follow-up of a finished delivery needs to know.
create type notify.ended as (
    contact_ref bigint,
    origin      bigint,
    channel     notify.channel,
    step        smallint,
    status      notify.final_status
);
