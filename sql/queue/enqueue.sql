-- Enqueueing a notification. It only inserts, so it neither waits for a drain nor holds one up.

-- The CLI passes the content already sealed. Through SQL it stays in clear until the next drain.
create or replace function notify._enqueue(
    tenant text, contact text, email text, kind text, key text,
    subject text, body text, html text, url text, push_title text, push_body text,
    send_at timestamptz, expires_at timestamptz, urgent boolean, data jsonb, locale text, attachments notify.attachment[],
    replace boolean, digest_key text, sealed bytea, sealed_with bigint,
    out id bigint, out created boolean)
language plpgsql as $$
#variable_conflict use_variable
declare
    person notify.contact;
    declared notify.kind;
    template record;
    template_id integer;
    field_values text[];
    field text;
    has_extras boolean;
    problem text;
    fingerprint uuid;
    call uuid;
    joins_at timestamptz;
    first_channel notify.channel;
    wanted notify.channel[];
    routes refcursor;
    routed record;
    next_id bigint;
    queued boolean := false;
    due timestamptz := coalesce(send_at, now());
begin
    email := notify._normal_address(email);
    key := nullif(key, '');
    url := nullif(url, '');
    locale := nullif(locale, '');
    data := nullif(data, 'null');
    attachments := case when cardinality(attachments) > 0 then attachments end;
    has_extras := data is not null or locale is not null or attachments is not null;
    problem := coalesce(
        case
            when (contact is null) = (email is null) then 'give either a contact or an email'
            when not isfinite(due) or not isfinite(expires_at) then 'send_at and expires_at must be finite'
            when expires_at <= send_at then 'expires_at must be after send_at'
            when replace and key is null then 'replace needs a key'
        end,
        case when email is not null then notify._address_problem(email) end,
        case when key is not null then notify._name_problem('key', key) end,
        case when digest_key <> '' then notify._name_problem('digest_key', digest_key) end,
        notify._content_problem(subject, body, html, url, push_title, push_body));
    if problem is null and has_extras then
        problem := coalesce(notify._data_problem(data), notify._locale_problem(locale), notify._attachments_problem(attachments));
    end if;
    if problem is not null then
        perform notify._bad_input(problem);
    end if;

    if contact is not null then
        person := notify._find_contact(tenant, contact);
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
        problem := case when template.needs <> '[]' then notify._needs_problem(kind, template.needs, data, url) end;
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
        fingerprint := notify._key_hash(person.tenant_id, declared.id, contact, email, key);
        if replace then
            call := notify._short_hash(json_build_array(fingerprint, concat(subject), concat(body), concat(html), url,
                concat(push_title), concat(push_body), extract(epoch from send_at), extract(epoch from expires_at), urgent is true,
                data, locale, concat(digest_key), (select json_agg((a.name, a.type, sha256(a.content))) from unnest(attachments) a))::text);
        end if;
        insert into notify.dedupe (digest, notification_id, call_hash) values (fingerprint, id, call) on conflict do nothing;
        if not found then
            next_id := id;
            id := notify._reuse_key(fingerprint, person.ref, next_id, call);
            created := id = next_id;
            if not created then
                return;
            end if;
        end if;
    end if;

    urgent := urgent is true or declared.urgent is true;
    -- A digest has no room for attachments.
    if (declared.digest_period is not null or declared.digest_time is not null) and not urgent and attachments is null then
        if declared.digest_template_id is not null then
            select t.fields, t.needs into template from notify.template t where t.id = declared.digest_template_id;
            if template.needs <> '[]' then
                perform notify._require_no(notify._needs_problem(kind || '''s digest', template.needs, data, url));
            end if;
        end if;
        digest_key := coalesce(digest_key, '');
        joins_at := case when due > now() then due end;
        due := notify._digest_closes(declared, person.ref, person.tenant_id, coalesce(joins_at, now()));
    else
        digest_key := null;
        if declared.quiet_from is not null and not urgent and due <= now() then
            due := coalesce(notify._quiet_until(declared.id, person.ref, person.tenant_id), due);
        end if;
    end if;
    if due > now() then
        -- Whom it goes to, and how, is for the release stage to say.
        first_channel := (declared.required || declared.recommended)[1];
        insert into notify.queue (id, notification_id, contact_ref, tenant_id, kind_id, channel, address, key,
            expires_at, urgent, due_at, digest_key, joins_at, awaits, step, optional, deferred, ready)
        values (id, id, person.ref, person.tenant_id, declared.id, first_channel,
            coalesce(email, notify._listed_address(first_channel, person.email)), key,
            expires_at, urgent, due, digest_key, joins_at, 'route', 0, false, false, false);
        queued := true;
    else
        wanted := declared.required;
        if kind is not null then
            wanted := wanted || (select channels from notify._chain(person.ref, declared.id, declared.recommended));
        end if;
        if wanted = notify._default_channels() then
            -- There is no chain to walk, and merely setting up that query would add a fifth to the call.
            open routes no scroll for
                select wanted[1] as channel, 0::smallint as step, false as deferred, declared.required = '{}' as optional,
                    person.email as address, null::bigint as subscription_id, b.reason
                from notify._email_block(person.tenant_id, person.email, declared.id, declared.required = '{}') b;
        else
            open routes no scroll for select * from notify._route(
                person.tenant_id, person.ref, person.email, person.attributes, declared.id, declared.required, declared.recommended, false);
        end if;
        next_id := id;
        loop
            fetch routes into routed;
            exit when not found;
            next_id := coalesce(next_id, nextval('notify.delivery_id'));
            if routed.reason is null then
                insert into notify.queue (id, notification_id, contact_ref, subscription_id, tenant_id, kind_id, channel,
                    step, optional, address, key, expires_at, urgent, deferred, due_at, ready)
                values (next_id, id, person.ref, routed.subscription_id, person.tenant_id, declared.id, routed.channel,
                    routed.step, routed.optional, routed.address, key, expires_at, urgent, routed.deferred,
                    case when routed.deferred then 'infinity' else due end, not routed.deferred);
                queued := true;
            else
                insert into notify.history (id, notification_id, contact_ref, tenant_id, kind_id, channel, address, key, status, reason)
                values (next_id, id, person.ref, person.tenant_id, declared.id, routed.channel, routed.address, key,
                    'skipped', routed.reason);
            end if;
            next_id := null;
        end loop;
        close routes;
    end if;

    if queued then
        insert into notify.content (id, key_id, format, keep, has_files, template_id, field_values, queued_by, secret)
        values (id, sealed_with, case when has_extras then 2 else 1 end, declared.keep_content is true, attachments is not null,
            template_id, field_values, pg_current_xact_id(), coalesce(sealed,
            notify._content_field(subject) || notify._content_field(body) || notify._content_field(html) || notify._content_field(url)
                || notify._content_field(push_title) || notify._content_field(push_body)
                || case when has_extras then notify._content_extras(locale, data, attachments) else '' end));
    end if;
end $$;
