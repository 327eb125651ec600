package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"notifyctl/internal/testkit/fakepush"
)

// arguments maps a call's parameters to SQL.
type arguments map[string]string

// call is one call of a documented function.
type call struct {
	function string
	args     arguments
	verdict  verdict
}

func (c call) sql() string { return c.format("%s => %s") }

// String cuts long arguments short.
func (c call) String() string { return c.format("%s => %.300s") }

func (c call) format(argument string) string {
	var named []string
	for _, name := range slices.Sorted(maps.Keys(c.args)) {
		named = append(named, fmt.Sprintf(argument, name, c.args[name]))
	}
	return fmt.Sprintf("select * from notify.%s(%s)", c.function, strings.Join(named, ", "))
}

// oddity is an odd value for one parameter.
type oddity struct {
	function, parameter string
	value
}

// oddities has all that there are, for every documented function that takes arguments.
func oddities(browser *fakepush.Browser) (all []oddity) {
	content := map[string][]value{
		"subject": sized(2000), "body": sized(512 << 10), "html": sized(1 << 20), "push_title": sized(2000), "push_body": sized(16 << 10),
		"url": oddPaths(), "data": oddData(), "locale": texts(either, oddLocales...), "attachments": oddAttachments(),
		"key": oddNames(), "kind": unjudged(oddNames()), "send_at": oddTimes(),
	}
	lookUp := unjudged(slices.Concat(around(255, wide), texts(either, "", noise(3000))))
	functions := map[string]map[string][]value{
		"send": merged(content, map[string][]value{
			"tenant": lookUp, "contact": lookUp, "email": oddAddresses(), "digest_key": oddNames(), "expires_at": oddTimes(),
			"urgent": expressions(accepted, "true"), "replace": expressions(accepted, "true"),
		}),
		"broadcast": merged(content, map[string][]value{
			"tenant": lookUp, "groups": oddLists("members"), "expect_count": expressions(either, "-1", "0", "9223372036854775807"),
		}),
		"upsert_contact": {"tenant": oddNames(), "contact": oddNames(), "email": oddAddresses(), "name": sized(1000), "attributes": oddAttributes()},
		"set_tenant": {
			"tenant": lookUp, "from_name": oddNames(), "from_address": oddAddresses(), "reply_to": oddAddresses(), "footer": sized(2000),
			"app_url": oddURLs(), "logo_url": oddURLs(), "color": texts(either, "", "#fff", "#000000", "#ffff", "red"),
			"locale": texts(either, oddLocales...), "time_zone": texts(either, oddZones...),
			"daily_limit": expressions(either, "-1", "0", "1", "2147483647"),
		},
		"push_subscribe":    {"contact": lookUp, "label": sized(1000), "subscription": oddSubscriptions(browser.JSON(), browser.Subscription.Endpoint)},
		"set_preference":    {"kind": lookUp, "channels": slices.Concat(oddLists("sms"), texts(accepted, "{chat,sms,push,email}"))},
		"add_to_group":      {"group_name": oddNames(), "contact": lookUp, "subgroup": slices.Concat(lookUp, texts(either, "members"))},
		"remove_from_group": {"group_name": lookUp, "contact": lookUp, "subgroup": lookUp},
		"set_unsubscribed":  {"tenant": lookUp, "email": oddAddresses(), "unsubscribed": expressions(accepted, "false")},
		"remove_contact":    {"tenant": lookUp, "contact": lookUp},
		"push_unsubscribe":  {"contact": lookUp, "endpoint": lookUp},
		"cancel":            {"tenant": lookUp, "key": oddNames(), "kind": lookUp, "contact": lookUp},
		"cancel_batch":      {"id": expressions(either, "-1", "0", "1", "9223372036854775807")},
		"settings":          {"tenant": lookUp, "contact": lookUp},
		"audience_count":    {"tenant": lookUp, "groups": oddLists("members"), "kind": lookUp},
		"unsubscribe":       {"token": slices.Concat(lookUp, oddTexts(), texts(either, "A", "====", letters(43), letters(64), letters(3000)))},
	}
	for _, function := range slices.Sorted(maps.Keys(functions)) {
		for _, parameter := range slices.Sorted(maps.Keys(functions[function])) {
			for _, v := range append(functions[function][parameter], value{sql: "null"}) {
				all = append(all, oddity{function, parameter, v})
			}
		}
	}
	return all
}

func merged[M ~map[string]V, V []value | string](base, changes M) M {
	all := maps.Clone(base)
	maps.Copy(all, changes)
	return all
}

// script is a list of calls. All of its people are one person, with one address and one browser.
type script struct {
	browser *fakepush.Browser
	calls   []call
}

const scriptAddress = "ada@club.example"

// GoString keeps rapid from printing megabytes.
func (s *script) GoString() string { return fmt.Sprintf("%d calls", len(s.calls)) }

// scripts try each oddity alone, and some in pairs, among other arguments and in an order that vary.
func scripts(browser *fakepush.Browser) *rapid.Generator[*script] {
	const pairs = 60
	all := oddities(browser)
	return rapid.Custom(func(t *rapid.T) *script {
		s := &script{browser: browser}
		s.introduce(t, arguments{"tenant": "'club'", "contact": "'ada'"})
		shuffled := rapid.Permutation(all).Draw(t, "order")
		for _, odd := range shuffled {
			s.try(t, odd)
		}
		for _, odd := range shuffled[:pairs] {
			kin := slices.DeleteFunc(slices.Clone(shuffled), func(o oddity) bool { return o.function != odd.function })
			s.try(t, odd, rapid.SampledFrom(kin).Draw(t, "partner"))
		}
		return s
	})
}

// try makes a call with these oddities. If it may change a person or a tenant, they are new, and get mail before and after.
func (s *script) try(t *rapid.T, odds ...oddity) {
	function, changes := odds[0].function, arguments{}
	for _, odd := range odds {
		changes[odd.parameter] = odd.sql
	}
	expected := odds[0].verdict
	if len(odds) > 1 {
		expected = either
	}
	changesSomebody := slices.Contains([]string{"upsert_contact", "set_tenant", "push_subscribe", "set_preference", "remove_contact"}, function)
	if !changesSomebody || expected == refused {
		s.add(t, function, arguments{"tenant": "'club'", "contact": "'ada'"}, changes, expected)
		return
	}

	who := arguments{"tenant": fmt.Sprintf("'t%d'", len(s.calls)), "contact": "'ada'"}
	s.introduce(t, who)
	s.add(t, "send", who, arguments{"send_at": inAnHour}, accepted)
	s.add(t, function, who, changes, expected)
	for name := range who {
		if odd, isOdd := changes[name]; isOdd {
			who[name] = odd
			s.add(t, "add_to_group", who, nil, either)
		}
	}
	s.add(t, "send", who, arguments{"kind": "'app.everywhere'"}, either)
	s.add(t, "broadcast", who, nil, either)
	s.add(t, "settings", who, nil, either)
}

func (s *script) introduce(t *rapid.T, who arguments) {
	for _, function := range []string{"upsert_contact", "add_to_group", "push_subscribe"} {
		s.add(t, function, who, nil, accepted)
	}
}

func (s *script) add(t *rapid.T, function string, who, changes arguments, expected verdict) {
	args := merged(s.usualArguments(t, function, who), changes)
	if _, isBare := changes["email"]; isBare && function == "send" {
		delete(args, "contact")
	}
	s.calls = append(s.calls, call{function, args, expected})
}

const inAnHour = "now() + interval '1 hour'"

func (s *script) usualArguments(t *rapid.T, function string, who arguments) arguments {
	oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "argument") }
	tenant := arguments{"tenant": who["tenant"]}
	content := func() arguments {
		return arguments{
			"kind":    oneOf("'app.everywhere'", "'app.chain'", "'app.digest'", "'app.weekly'", "null"),
			"send_at": oneOf("null", inAnHour), "key": fmt.Sprintf("'k%d'", len(s.calls)),
			"subject": "'Hello'", "data": `'{"title": "Hello", "lines": [1]}'`,
		}
	}
	switch function {
	case "send":
		return merged(who, content())
	case "broadcast":
		return merged(merged(tenant, content()), arguments{"groups": "'{members}'"})
	case "upsert_contact":
		return merged(who, arguments{"email": quote(scriptAddress), "attributes": `'{"phone": "+15550100", "city": "Delft"}'`})
	case "set_tenant":
		return tenant
	case "push_subscribe":
		return merged(who, arguments{"subscription": quote(s.browser.JSON())})
	case "set_preference":
		return merged(who, arguments{"kind": "'app.chain'", "channels": "'{sms}'"})
	case "add_to_group":
		return merged(who, arguments{"group_name": "'members'"})
	case "remove_from_group":
		return merged(who, arguments{"group_name": "'members'", "contact": "null"})
	case "set_unsubscribed":
		return merged(tenant, arguments{"email": "'bo@club.example'"})
	case "push_unsubscribe":
		return merged(who, arguments{"endpoint": "'unknown'"})
	case "cancel":
		return merged(tenant, arguments{"key": fmt.Sprintf("'k%d'", len(s.calls)-1)})
	case "audience_count":
		return merged(tenant, arguments{"groups": "'{members}'"})
	case "cancel_batch", "unsubscribe":
		return arguments{}
	default:
		return who
	}
}
