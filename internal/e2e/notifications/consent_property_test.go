package notifications

import (
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/message"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

// consentRun mixes all that touches consent, among a few people who often share an address.
type consentRun struct {
	club
	random   *rand.Rand
	db       *store.Store
	isShared bool
	senders  []string
	everyone population
	// traces has every mail that was sent, and links those whose link is used.
	traces, links []*sentLink
}

func TestConsentHoldsWhateverHappens(t *testing.T) {
	t.Parallel()
	const rounds, stepsInRound = 6, 20
	seed := crc64.Checksum([]byte(os.Getenv("RAPID_SEED")), crc64.MakeTable(crc64.ISO))
	for stream, mode := range []string{"own", "shared"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := newConsentRun(t, mode == "shared", rand.New(rand.NewPCG(seed, uint64(stream))))
			steps := []func(){
				r.move, r.move, r.move, r.importRow, r.redeem, r.redeemOld, r.press, r.press, r.press,
				r.prefer, r.setUnsubscribed, r.removeOrJoin, r.forget,
			}
			for range rounds {
				r.mailEveryone()
				for range stepsInRound {
					pick(r, steps)()
					r.checkSettings()
					r.checkAudiences()
				}
			}
			r.mailEveryone()
		})
	}
}

func newConsentRun(t *testing.T, isShared bool, random *rand.Rand) *consentRun {
	r := &consentRun{club: club{shop{App: apptest.New(t)}}, random: random, isShared: isShared, senders: []string{"acme", "globex"}}
	r.declare("key: comment, recommended: [email]", "key: news, recommended: [email]", "key: other, recommended: [email], listed: false")
	r.serve()
	var err error
	r.db, err = store.Connect(t.Context(), r.Env["DATABASE_URL"])
	r.check(err)
	t.Cleanup(r.db.Close)
	if isShared {
		r.OK("tenant", "set", "tasky", "--shared")
		r.SQL(`select notify.add_to_group('acme', 'members'), notify.add_to_group('globex', 'members')`)
		r.senders = append(r.senders, "tasky")
	}
	for i := range 4 {
		r.everyone = append(r.everyone, r.add(r.homeOf(r.senders[i%2]), fmt.Sprint("u", i)))
	}
	return r
}

func pick[T any](r *consentRun, from []T) T { return from[r.random.IntN(len(from))] }

func (r *consentRun) someAddress() string { return fmt.Sprintf("box%d@example.org", r.random.IntN(5)) }

func (r *consentRun) homeOf(tenant string) string {
	if r.isShared {
		return "tasky"
	}
	return tenant
}

func (r *consentRun) sendersTo(p *reader) []string {
	if r.isShared {
		return r.senders
	}
	return []string{p.home}
}

// call runs a statement, and logs it for whoever reads a failure.
func (r *consentRun) call(sql string, args ...any) {
	r.T.Log(sql, args)
	r.SQL(sql, args...)
}

func (r *consentRun) add(home, id string) *reader {
	p := &reader{home: home, id: id, address: r.someAddress(), workspaces: map[string]bool{}}
	r.call(`select notify.upsert_contact($1, $2, $3)`, home, id, p.address)
	r.join(p)
	return p
}

func (r *consentRun) join(p *reader) {
	tenant := pick(r, r.sendersTo(p))
	r.call(`select notify.add_to_group($1, 'members', $2)`, tenant, p.id)
	p.workspaces[tenant] = true
}

// moving checks that a change of one person's address leaves the others' settings alone.
func (r *consentRun) moving(mover *reader, address string, change func()) {
	others := func() (settings []string) {
		for _, p := range r.everyone {
			if p != mover {
				settings = append(settings, apptest.Column[string](r.App,
					`select s::text from unnest($1::text[]) tenant, notify.settings(tenant, $2) s`, r.sendersTo(p), p.id)...)
			}
		}
		return settings
	}
	before := others()
	change()
	mover.moveTo(address)
	apptest.Equal(r.T, "the others' settings", others(), before)
}

func (r *consentRun) move() {
	p, address := pick(r, r.everyone), pick(r, []string{r.someAddress(), r.someAddress(), r.someAddress(), ""})
	r.moving(p, address, func() { r.call(`select notify.upsert_contact($1, $2, $3)`, p.home, p.id, address) })
}

func (r *consentRun) importRow() {
	p := pick(r, r.everyone)
	tenant, address, optsOut := pick(r, r.sendersTo(p)), pick(r, []string{p.address, r.someAddress()}), r.random.IntN(3) == 0
	if address == "" {
		return
	}
	load := func() {
		row := fmt.Sprintf("%s,%s,%t", p.id, address, optsOut)
		r.T.Log("import", tenant, row)
		r.succeeds(r.Pipe("id,email,unsubscribed\n"+row+"\n", "contact", "import", "-", "--tenant", tenant, "--group", "members", "--skip-invalid"))
	}
	switch {
	case tenant != p.home:
		load()
		p.workspaces[tenant] = p.workspaces[tenant] || address == p.address
	case optsOut:
		load()
		p.moveTo(address)
	default:
		r.moving(p, address, load)
	}
	if optsOut && address == p.address {
		p.decline(tenant, optionalKinds, false)
	}
}

func (r *consentRun) redeem() {
	link := pick(r, r.links)
	r.T.Log("one click", link.to.id, link.sender, link.kind, link.address)
	apptest.Contains(r.T, r.page(link.url, "List-Unsubscribe=One-Click"), "200 OK")
	link.to.decline(link.to.home, []string{link.kind}, !link.isCurrent())
}

// redeemOld redeems the link that an earlier release would have sent. That can find someone who has
// moved only through the history, and only if nobody else has had mail at the address.
func (r *consentRun) redeemOld() {
	link := pick(r, r.links)
	r.T.Log("old link", link.to.id, link.sender, link.kind, link.address)
	r.SQL(`select notify.unsubscribe($1)`, link.oldToken)
	isAmbiguous := slices.ContainsFunc(r.traces, func(other *sentLink) bool { return other.address == link.address && other.to != link.to })
	if link.isCurrent() || link.isTraceable && !isAmbiguous {
		link.to.decline(link.to.home, []string{link.kind}, !link.isCurrent())
	}
}

func (r *consentRun) press() {
	link, box := pick(r, r.links), r.random.IntN(len(optionalKinds)+1)
	r.T.Log("page", link.to.id, link.sender, link.address, "box", box)
	shown := r.page(link.url, "")
	switch {
	case box == len(optionalKinds):
		r.page(link.url, "do=stop-all")
		link.to.decline(link.to.home, optionalKinds, !link.isCurrent())
	case link.isCurrent():
		want := boxes(shown)
		name, wasOn := strings.CutSuffix(want[box], " checked")
		if wasOn {
			want[box] = name
			link.to.decline(link.to.home, optionalKinds[box:box+1], false)
		} else {
			want[box] = name + " checked"
			r.everyone.resume(link.to, link.sender, optionalKinds[box])
		}
		r.expectBoxes(r.page(link.url, saving(shown, name)), want...)
	case !link.to.isRemoved:
		r.expectBoxes(shown)
	}
}

func (r *consentRun) prefer() {
	p, kind, channels := pick(r, r.everyone), pick(r, optionalKinds[:2]), pick(r, []string{"{}", "{email}"})
	tenant := pick(r, r.sendersTo(p))
	r.call(`select notify.set_preference($1, $2, $3, $4::text::text[])`, tenant, p.id, kind, channels)
	if channels == "{}" {
		p.declines = append(p.declines, decline{tenant: p.home, kind: kind, isTheirs: true, isPreference: true})
	} else {
		r.everyone.resume(p, tenant, kind)
	}
}

func (r *consentRun) setUnsubscribed() {
	p, unsubscribed := pick(r, r.everyone), r.random.IntN(3) == 0
	if p.address == "" {
		return
	}
	tenant := pick(r, r.sendersTo(p))
	r.call(`select notify.set_unsubscribed($1, $2, $3)`, tenant, p.address, unsubscribed)
	if unsubscribed {
		p.decline(tenant, optionalKinds, false)
	} else {
		r.everyone.resubscribe(tenant, p.address)
	}
}

func (r *consentRun) removeOrJoin() {
	p := pick(r, r.everyone)
	if r.random.IntN(2) == 0 {
		r.join(p)
		return
	}
	tenant := pick(r, r.sendersTo(p))
	r.call(`select notify.remove_contact($1, $2)`, tenant, p.id)
	r.lose(p, tenant)
}

// lose notes that a tenant no longer has a person. If it was their home, somebody new takes their id.
func (r *consentRun) lose(p *reader, tenant string) {
	delete(p.workspaces, tenant)
	if tenant == p.home {
		p.isRemoved = true
		r.everyone[slices.Index(r.everyone, p)] = r.add(p.home, p.id)
	}
}

// forget prunes the history, or removes a tenant and brings it back.
func (r *consentRun) forget() {
	tenant := pick(r, []string{"", "acme"})
	r.T.Log("forget", tenant)
	for _, link := range r.links {
		link.isTraceable = link.isTraceable && tenant != "" && link.sender != tenant
	}
	if tenant == "" {
		r.AgeHistory("100 days")
		r.OK("prune", "--yes")
		return
	}
	r.OK("tenant", "remove", tenant, "--yes")
	r.SQL(`select notify.add_to_group($1, 'members')`, tenant)
	for _, p := range slices.Clone(r.everyone) {
		r.lose(p, tenant)
	}
}

// checkSettings expects nothing that was declined to be on. It costs no drain, and so can follow every step.
func (r *consentRun) checkSettings() {
	for _, p := range r.everyone {
		for _, sender := range r.sendersTo(p) {
			const on = `select kind from notify.settings($1, $2) where blocked is null and 'email' = any (channels)`
			for _, kind := range apptest.Column[string](r.App, on, sender, p.id) {
				if p.hasDeclined(sender, kind) {
					r.T.Fatalf("%s has declined %s from %s, but it is on: %+v", p.id, kind, sender, p.declines)
				}
			}
		}
	}
}

// checkAudiences expects each tenant to see exactly its people, and its batch to reach each address where one of them wants it.
func (r *consentRun) checkAudiences() {
	for _, tenant := range r.senders {
		var want, listed, selected, reached []string
		for contact, err := range r.db.Contacts(r.T.Context(), tenant, "") {
			r.check(err)
			listed = append(listed, contact.ID)
		}
		for addressee, err := range r.db.Addressees(r.T.Context(), message.Spec{Tenant: tenant, All: true, Kind: "club.other"}) {
			r.check(err)
			selected = append(selected, addressee.Contact)
			if addressee.Verdict == "deliverable" {
				reached = append(reached, *addressee.Address)
			}
		}
		for _, p := range r.everyone {
			if !p.belongsTo(tenant) {
				continue
			}
			want = append(want, p.id)
			wantsIt := apptest.Value[bool](r.App, `select blocked is null from notify.settings($1, $2) where kind = 'club.other'`, tenant, p.id)
			if wantsIt && !slices.Contains(reached, p.address) {
				r.T.Errorf("%s's batch misses %s", tenant, p.id)
			}
		}
		sameItems(r.T, tenant+"'s listing", listed, want)
		sameItems(r.T, tenant+"'s audience", selected, want)
	}
	if r.T.Failed() {
		r.T.FailNow()
	}
}

// mailEveryone sends every kind from every sender, and compares what arrives with what was declined and with each link's page.
func (r *consentRun) mailEveryone() {
	subject := func(p *reader, sender, kind string) string { return strings.Join([]string{p.id, sender, kind}, " ") }
	attempts := map[string]*sentLink{}
	for _, p := range r.everyone {
		for _, sender := range r.sendersTo(p) {
			for _, kind := range optionalKinds {
				r.SQL(`select notify.send($1, $2, $3, $4)`, sender, p.id, kind, subject(p, sender, kind))
				attempts[subject(p, sender, kind)] = &sentLink{to: p, sender: sender, kind: kind, address: p.address, isTraceable: true}
			}
		}
	}
	r.drain()
	arrived := map[string]bool{}
	for _, mail := range r.Mails()[len(r.traces):] {
		link := attempts[mail.Subject]
		if arrived[mail.Subject] = true; link.to.hasDeclined(link.sender, link.kind) {
			r.T.Fatalf("%q arrived, but was declined: %+v", mail.Subject, link.to.declines)
		}
		r.traces = append(r.traces, link)
		// The unlisted kind's own link would show it as one more box.
		if link.kind != "club.other" {
			link.url, link.oldToken = linkOf(mail), r.OldToken(link.sender, link.kind, link.address)
			r.links = append(r.links, link)
		}
	}

	compared := map[string]bool{}
	for _, link := range r.links {
		if page := subject(link.to, link.sender, ""); link.isCurrent() && !compared[page] {
			compared[page] = true
			for i, box := range boxes(r.page(link.url, "")) {
				mail := subject(link.to, link.sender, optionalKinds[i])
				apptest.Equal(r.T, "the box of "+mail, strings.HasSuffix(box, " checked"), arrived[mail])
			}
		}
	}
}
