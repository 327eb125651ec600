package cmd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"notifyctl/internal/message"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

func open(a *apptest.App) *store.Store {
	a.T.Helper()
	db, err := store.Connect(a.T.Context(), a.Env["DATABASE_URL"])
	apptest.Must(a.T, err)
	a.T.Cleanup(db.Close)
	return db
}

// world is a tenant's people, as plainly as they can be modelled. Contacts are oldest first.
type world struct {
	contacts, addresses      []string
	members, nested          map[string][]string
	suppressed, unsubscribed []string
}

func (w world) reached(groups []string) (contacts []string) {
	for seen := map[string]bool{}; len(groups) > 0; groups = groups[1:] {
		if !seen[groups[0]] {
			seen[groups[0]] = true
			contacts, groups = append(contacts, w.members[groups[0]]...), slices.Concat(groups, w.nested[groups[0]])
		}
	}
	return contacts
}

func (w world) verdicts(spec message.Spec) (verdicts map[string]string, overlap int64) {
	ways := slices.Concat(w.reached(spec.Groups), spec.Contacts)
	if spec.All {
		ways = append(ways, w.contacts...)
	}
	verdicts, taken := map[string]string{}, map[string]bool{}
	for i, contact := range w.contacts {
		if !slices.Contains(ways, contact) || slices.Contains(w.reached(spec.ExcludeGroups), contact) {
			continue
		}
		overlap += int64(strings.Count(strings.Join(ways, " "), contact) - 1)
		address := strings.ToLower(w.addresses[i])
		switch {
		case address == "":
			verdicts[contact] = "no_address"
		case taken[address]:
			verdicts[contact] = "duplicate_address"
		case slices.Contains(w.suppressed, address):
			verdicts[contact] = "suppressed"
		case slices.Contains(w.unsubscribed, address):
			verdicts[contact] = "unsubscribed"
		default:
			verdicts[contact] = "deliverable"
		}
		taken[address] = true
	}
	return verdicts, overlap
}

func TestPreviewAndFinalizeAgreeWithAModelOfTheAudience(t *testing.T) {
	a := install(t)
	db, ctx, tenants := open(a), t.Context(), 0
	groups := []string{"g1", "g2", "g3", "g4"}
	rapid.Check(t, func(t *rapid.T) {
		some := func(from []string, most int) []string {
			return rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, most, rapid.ID).Draw(t, "some")
		}
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		tenants++
		tenant := fmt.Sprint("t", tenants)
		pool := strings.Fields(fmt.Sprintf("a@%s.test b@%[1]s.test c@%[1]s.test d@%[1]s.test e@%[1]s.test", tenant))
		w := world{
			contacts: []string{"c6", "c5", "c4", "c3", "c2", "c1"},
			addresses: rapid.SliceOfN(rapid.SampledFrom(append([]string{strings.ToUpper(pool[0]), ""}, pool...)), 6, 6).
				Draw(t, "addresses"),
			members: map[string][]string{}, nested: map[string][]string{}, suppressed: some(pool, 1), unsubscribed: some(pool, 2),
		}
		a.SQL(`select notify.upsert_contact($1, c, e) from unnest($2::text[], $3::text[]) p (c, e)`, tenant, w.contacts, w.addresses)
		a.SQL(`select notify.add_to_group($1, unnest($2::text[]))`, tenant, groups)
		a.SQL(`select notify.set_unsubscribed($1, unnest($2::text[]))`, tenant, w.unsubscribed)
		a.Suppress("by hand", w.suppressed...)
		for _, group := range groups {
			w.members[group], w.nested[group] = some(w.contacts, 4), some(groups, 2)
			check(db.AddToGroup(ctx, tenant, group, store.Members{Contacts: w.members[group], Groups: w.nested[group]}))
		}
		spec := message.Spec{
			Tenant: tenant, Subject: "Hi", Body: "Hello", Groups: some(groups, 3), ExcludeGroups: some(groups, 1),
			Contacts: some(w.contacts, 2), All: rapid.Bool().Draw(t, "all"),
		}

		want, overlap := w.verdicts(spec)
		count := map[string]int64{}
		for _, verdict := range want {
			count[verdict]++
		}
		p, err := db.Preview(ctx, spec)
		check(err)
		if got, want := [7]int64{p.Target, p.Deliverable, p.NoAddress, p.DuplicateAddress, p.Suppressed, p.Unsubscribed, p.Overlap},
			[7]int64{int64(len(want)), count["deliverable"], count["no_address"], count["duplicate_address"], count["suppressed"],
				count["unsubscribed"], overlap}; got != want {
			t.Fatalf("counts: got %v, want %v", got, want)
		}
		if p.Deliverable == 0 {
			return
		}
		draft, err := db.CreateBatch(ctx, spec, "", "test")
		check(err)
		_, err = db.Finalize(ctx, draft.ID, store.Finalization{Expect: store.Expectation{Fingerprint: p.Fingerprint}})
		check(err)
		got := apptest.Value[map[string]string](a,
			`select jsonb_object_agg(contact, coalesce(reason, 'deliverable')) from notify.deliveries where batch_id = $1`, draft.ID)
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("queued %v, want %v", got, want)
		}
	})
}

func TestTheFingerprintCoversContentSelectionAndRecipients(t *testing.T) {
	a := club(t, 2)
	a.Import("twin", 2)
	a = a.With("NOTIFY_TENANT", "default")
	const file = "---\nsubject: Hi\ngroups: [members]\n---\nHello\n"
	a.Write("b.md", file)
	fingerprint := func(of string, more ...string) string {
		return get[store.Preview](a, "batch preview "+of, more...).Fingerprint
	}
	original := fingerprint("--file b.md")
	run(a, "batch create --file b.md")
	apptest.Equal(t, "of the draft", fingerprint("1"), original)
	apptest.Equal(t, "saved on Windows", fingerprint("--file", a.Write("w.md", "\ufeff"+strings.ReplaceAll(file, "\n", "\r\n"))), original)
	a.SQL(`select notify.upsert_contact('default', 'u1', name => 'Renamed')`)
	apptest.Equal(t, "after a new name", fingerprint("1"), original)

	others := []string{
		original, fingerprint("--file b.md --subject Bye"), fingerprint("--file b.md --all"),
		fingerprint("--file b.md --tenant twin"), fingerprint("--file", a.Write("c.md", file+"again")),
	}
	a.SQL(`select notify.upsert_contact('default', 'u1', $1), notify.upsert_contact('default', 'u2', $2)`, member(2), member(1))
	others = append(others, fingerprint("1"))
	apptest.Equal(t, "distinct fingerprints", len(slices.Compact(slices.Sorted(slices.Values(others)))), len(others))
}
