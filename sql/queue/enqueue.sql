-- Enqueueing a notification. It only inserts, so it neither waits for a drain nor holds one up.
--
-- PL/pgSQL sets each expression up anew in every transaction that reaches it, and an application often sends
-- once in a transaction. So an `if` guards whatever most calls do not need.

-- The CLI passes the content already sealed. Through SQL it stays in clear until a drain seals it.
create or replace function notify._enqueue(
    tenant text, contact text, email text, kind text, key text,
    subject text, body text, html text, url text, push_title text, push_body text,
    send_at timestamptz, expires_at timestamptz, urgent boolean, data jsonb, locale text, attachments notify.attachment[],
    replace boolean, digest_key text, from_name text, reply_to text, thread text, sealed bytea, sealed_with bigint,
    out id bigint, out created boolean)
language plpgsql set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    person notify.contact;
    declared notify.kind;
    template record;
    template_id integer;
    field_values text[];
    field text;
    envelope text[];
    has_own_address boolean := false;
    problem text;
    key_hash uuid;
    call_hash uuid;
    joins_at timestamptz;
    due timestamptz := coalesce(send_at, now());
    channel notify.channel;
    address text;
    awaits notify.open_question;
    optional boolean := false;
    is_one_row boolean := true;
    stored bytea := sealed;
begin
    key := nullif(key, '');
    data := nullif(data, 'null');
    if contact is null or email is not null then
        email := notify._normal_address(email);
        has_own_address := contact is not null and email is not null;
        problem := case
            when contact is null and email is null then 'give either a contact or an email, or both'
            when email is not null then notify._address_problem(email)
        end;
    end if;
    if key is not null then
        problem := coalesce(problem, notify._name_problem('key', key));
    elsif replace then
        problem := coalesce(problem, 'replace needs a key');
    end if;
    if coalesce(send_at, expires_at) is not null then
        problem := coalesce(problem, notify._time_problem('send_at', send_at), notify._time_problem('expires_at', expires_at),
            case when expires_at <= send_at then 'expires_at must be after send_at' end);
    end if;
    if coalesce(subject, body, html, url, push_title, push_body) is not null then
        url := nullif(url, '');
        problem := coalesce(problem, notify._content_problem(subject, body, html, url, push_title, push_body));
    end if;
    if data is not null then
        problem := coalesce(problem, notify._data_problem(data));
    end if;
    if num_nonnulls(locale, attachments, digest_key, from_name, reply_to, thread) > 0 then
        envelope := notify._envelope(from_name, reply_to, thread);
        locale := nullif(locale, '');
        attachments := case when cardinality(attachments) > 0 then attachments end;
        problem := coalesce(problem, notify._locale_problem(locale), notify._attachments_problem(attachments),
            case when digest_key <> '' then notify._name_problem('digest_key', digest_key) end);
    end if;
    if problem is not null then
        perform notify._bad_input(problem);
    end if;

    if contact is not null then
        person := notify._find_contact(tenant, contact);
        if person.tenant_id is null then
            person.tenant_id := notify._ensure_tenant(tenant);
        end if;
    else
        person.ref := 0;
        person.tenant_id := notify._ensure_tenant(tenant);
        person.email := email;
    end if;
    if kind is not null then
        declared := notify._find_kind(kind);
    else
        declared.required := notify._default_channels();
        declared.recommended := '{}';
    end if;

    if notify._uses_template(declared.template_id, subject, body, html, data) then
        template_id := declared.template_id;
        select t.fields, t.needs into template from notify.template t where t.id = template_id;
        problem := notify._needs_problem(kind, template.needs, data, url);
        if problem is not null then
            perform notify._bad_input(problem);
        end if;
        field_values := '{}';
        foreach field in array template.fields loop
            field_values := field_values || coalesce(notify._field_value(field, person.id, person.email, person.name, person.attributes), '');
        end loop;
    elsif notify._is_blank(subject) then
        perform notify._bad_input('the subject is empty', case when data is not null then 'data needs a kind with a template' else '' end);
    end if;

    id := nextval('notify.delivery_id');
    created := true;
    if key is not null then
        key_hash := notify._key_hash(person.tenant_id, declared.id, contact, case when contact is null then email end, key);
        if replace then
            call_hash := notify._short_hash(json_build_array(key_hash, concat(subject), concat(body), concat(html), url,
                concat(push_title), concat(push_body), extract(epoch from send_at), extract(epoch from expires_at), urgent is true,
                data, locale, concat(digest_key), (select json_agg((a.name, a.type, sha256(a.content))) from unnest(attachments) a))::text
                -- Version 2 had neither of these, and its hashes must still match.
                || concat(envelope, case when has_own_address then email end));
        end if;
        insert into notify.dedupe (digest, notification_id, call_hash) values (key_hash, id, call_hash) on conflict do nothing;
        if not found then
            select earlier, earlier = id into id, created from notify._reuse_key(key_hash, person.ref, id, call_hash) earlier;
            if not created then
                return;
            end if;
        end if;
    end if;

    urgent := urgent is true or declared.urgent is true;
    -- A digest has no room for attachments.
    if (declared.digest_period is not null or declared.digest_time is not null) and not urgent and attachments is null
        and not has_own_address
    then
        perform notify._require_no(notify._needs_problem(kind || '''s digest', t.needs, data, url))
        from notify.template t where t.id = declared.digest_template_id;
        digest_key := coalesce(digest_key, '');
        joins_at := case when due > now() then due end;
        due := notify._digest_closes(declared, person.ref, person.tenant_id, coalesce(joins_at, now()));
    else
        digest_key := null;
        if declared.quiet_from is not null and due <= now() then
            due := coalesce((select until from notify._quiet_until(declared.id, person.ref, person.tenant_id, urgent)), due);
        end if;
    end if;

    -- A message for later is one row, which promotion routes. So is one that is just an e-mail and may be sent,
    -- since merely setting up the query that walks a chain would add a fifth to the call.
    channel := (declared.required || declared.recommended)[1];
    if has_own_address then
        -- Mail to the call's own address needs no routing. The check before sending does the rest.
        channel := 'email';
        optional := channel <> all (declared.required);
        if optional and channel <> all (declared.recommended) then
            perform notify._bad_input('kind ' || kind || ' sends no e-mail', 'leave out email, or give the kind that channel');
        end if;
    elsif due > now() then
        awaits := 'route';
    elsif declared.required || declared.recommended <> notify._default_channels() then
        is_one_row := false;
    else
        -- The rule is asked with a constant, so that the plan for required mail leaves the opt-outs out.
        optional := declared.required = '{}';
        if optional then
            select reason is null into is_one_row from notify._email_block(person.tenant_id, person, person.email, declared.id, true);
        else
            select reason is null into is_one_row from notify._email_block(person.tenant_id, person, person.email, declared.id, false);
        end if;
        if is_one_row and kind is not null then
            select channels = declared.recommended into is_one_row from notify._chain(person.ref, declared.id, declared.recommended);
        end if;
    end if;

    if is_one_row then
        address := coalesce(email, notify._listed_address(channel, person.email));
        insert into notify.queue (id, notification_id, contact_ref, tenant_id, kind_id, channel, address, key,
            expires_at, urgent, due_at, digest_key, joins_at, awaits, optional, ready, step, deferred)
        values (id, id, person.ref, person.tenant_id, declared.id, channel, address, key,
            expires_at, urgent, due, digest_key, joins_at, awaits, optional, awaits is null and due <= now(), 0, false);
    elsif not notify._route_now(id, person, declared, key, due, expires_at, urgent) then
        return;
    end if;

    if sealed is null then
        stored := notify._encode_content(subject, body, html, url, push_title, push_body, locale, data, envelope, attachments);
    end if;
    insert into notify.content (id, key_id, format, keep, has_files, template_id, field_values, queued_by, has_own_address, secret)
    values (id, sealed_with, case when num_nonnulls(locale, data, envelope, attachments) > 0 then 2 else 1 end, declared.keep_content is true,
        attachments is not null, template_id, field_values, pg_current_xact_id(), has_own_address, stored);
end $$;

-- Writes the deliveries of a notification that is due, the first of which has its id. Returns whether any was queued.
create or replace function notify._route_now(
    notification bigint, person notify.contact, kind notify.kind, key text, due timestamptz, expires_at timestamptz, urgent boolean)
returns boolean language plpgsql as $$
#variable_conflict use_variable
declare
    id bigint := notification;
    r record;
    any_queued boolean := false;
begin
    for r in select * from notify._route(person.tenant_id, person, kind.id, kind.required, kind.recommended, false) loop
        id := coalesce(id, nextval('notify.delivery_id'));
        if r.reason is null then
            insert into notify.queue (id, notification_id, contact_ref, subscription_id, tenant_id, kind_id, channel,
                step, optional, address, key, expires_at, urgent, deferred, due_at, ready)
            values (id, notification, person.ref, r.subscription_id, person.tenant_id, kind.id, r.channel,
                r.step, r.optional, r.address, key, expires_at, urgent, r.deferred, case when r.deferred then 'infinity' else due end,
                not r.deferred);
            any_queued := true;
        else
            insert into notify.history (id, notification_id, contact_ref, tenant_id, kind_id, channel, address, key, status, reason)
            values (id, notification, person.ref, person.tenant_id, kind.id, r.channel, r.address, key, 'skipped', r.reason);
        end if;
        id := null;
    end loop;
    return any_queued;
end $$;
