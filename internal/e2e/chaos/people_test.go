package chaos

import (
	"fmt"
	"slices"
)

// fillTenant signs up members until there are enough. No other transaction may be open, because
// calls of push_subscribe can wait for each other even in different tenants.
func (a *application) fillTenant() {
	a.begin()
	for range membersOfATenant - len(a.model.members[a.tenant]) {
		a.signUp()
	}
	a.commit()
}

// signUp adds a member. Their number decides their traits, so that each tenant has all sorts of people.
func (a *application) signUp() {
	a.signedUp++
	number := a.signedUp
	p := &person{tenant: a.tenant, id: fmt.Sprint("p", number), shift: number % 2, accepts: map[channel]bool{}}

	p.address = fmt.Sprintf("%s@%s.example", p.id, a.tenant)
	p.accepts[email] = number%31 != 0
	p.moves = p.accepts[email] && number%3 == 0
	if !p.accepts[email] {
		p.address = deadMailbox + p.address
		a.providers.refuse(p.address)
	}
	p.destinations = []string{p.address}

	attributes := map[string]string{"time_zone": shiftZones[p.shift]}
	switch number % 5 {
	case 0, 1:
		attributes["phone"], p.accepts[sms] = fmt.Sprintf("+1555%07d", number), true
	case 2:
		attributes["phone"] = fmt.Sprintf("%s555%07d", deadPhone, number)
	}
	if phone, has := attributes["phone"]; has {
		p.destinations = append(p.destinations, phone)
	}
	a.exec(`select notify.upsert_contact($1, $2, $3, attributes => $4)`, a.tenant, p.id, p.address, attributes)
	a.exec(`select notify.add_to_group($1, 'members', $2)`, a.tenant, p.id)

	if number%7 < 4 {
		browser := a.providers.pushes.NewBrowser()
		if p.accepts[push] = number%7 < 3; !p.accepts[push] {
			a.providers.deadBrowsers.Store(browser, true)
		}
		p.destinations = append(p.destinations, browser.Subscription.Endpoint)
		a.exec(`select notify.push_subscribe($1, $2, $3)`, a.tenant, p.id, browser.JSON())
	}
	a.onCommit(func() { a.model.join(p) })
}

func anybody(*person) bool { return true }

func stays(p *person) bool { return !p.moves }

// isKnown is whether a person is a member, and is as the model has them.
func (a *application) isKnown(p *person) bool {
	return !p.erased && !slices.Contains(a.tx.changed, p)
}

func (a *application) someone(fits func(*person) bool) *person {
	return pick(a.dice, slices.DeleteFunc(slices.Clone(a.model.members[a.tenant]), func(p *person) bool {
		return !a.isKnown(p) || !fits(p)
	}))
}

// change chooses whom to change: somebody who was sent something lately, if there is one.
func (a *application) change(fits func(*person) bool) *person {
	p := a.someone(fits)
	if recent := a.latest(recentNotes, func(n *note) bool { return n.to != nil && a.isKnown(n.to) && fits(n.to) }); len(recent) > 0 {
		p = pick(a.dice, recent).to
	}
	a.tx.changed = append(a.tx.changed, p)
	return p
}
