package chaos

import (
	"errors"
	"fmt"
	"slices"
)

// model is what the manual promises for the calls that applications have committed. It never looks
// at the database. A message that it does not know, as after a rollback, must not arrive.
//
// It has no clock, so that a loaded machine changes no verdict. It counts commits and days instead.
type model struct {
	now      moment
	members  map[string][]*person
	people   []*person
	messages []*message
}

// moment is a point in the test: its day, and how many transactions have committed.
type moment struct{ day, commits int }

type channel string

const (
	email channel = "email"
	push  channel = "push"
	sms   channel = "sms"
)

// kind is how a message is routed. One without a name stands for a call without a kind.
type kind struct {
	name  string
	chain []channel
	// optional mail is stopped by an opt-out.
	optional, urgent, hasTemplate, hasQuietHours bool
	// A digest closes within a second, unless it is overnight.
	digest, overnight bool
}

type timing int

const (
	atOnce timing = iota
	inASecond
	tomorrow
)

// note is what one call of send or broadcast queued. Its text carries its number.
type note struct {
	number int
	kind   *kind
	when   timing
	key    string
	// to is nil for a batch.
	to *person
	// id is the notification's or the batch's.
	id       int64
	messages []*message
}

type person struct {
	tenant, id, address string
	// destinations has all that they have had, on any channel.
	destinations []string
	// accepts has the channels whose provider takes their messages.
	accepts map[channel]bool
	// shift is 0 or 1. Their quiet hours cover every other day, from the day of that number.
	shift int
	// Only some people move. Those never opt out, nor get mail as a bare address.
	moves                bool
	unsubscribed, erased bool
	turnedOff            []*kind
	messages             []*message
}

func (p *person) sleepsOn(day int) bool { return day%2 == p.shift }

type fate string

const (
	mustArrive    fate = "must arrive"
	mayArrive     fate = "may arrive"
	mustNotArrive fate = "must not arrive"
)

// message is a note on its way to one person.
type message struct {
	*note
	to      *person
	channel channel
	// addresses has those to which an e-mail may go.
	addresses []string
	// released is the day on which it is due, and the commit that queued it.
	released moment
	fate     fate
	// stopped is the commit that stopped a message which may arrive.
	stopped int
	// excuses has the reasons that the database may give if it did not arrive.
	excuses []string
}

func (msg *message) String() string {
	return fmt.Sprintf("note %d (kind %q, timing %d, id %d, released %+v) to %s of %s by %s, which %s %q",
		msg.number, msg.kind.name, msg.when, msg.id, msg.released, msg.to.id, msg.to.tenant, msg.channel, msg.fate, msg.excuses)
}

// commit applies a transaction's calls.
func (m *model) commit(calls []func()) {
	m.now.commits++
	for _, apply := range calls {
		apply()
	}
}

func (m *model) join(p *person) {
	m.people = append(m.people, p)
	m.members[p.tenant] = append(m.members[p.tenant], p)
}

func (m *model) broadcast(n *note, tenant string) {
	for _, p := range m.members[tenant] {
		m.send(n, p)
	}
}

func (m *model) send(n *note, p *person) {
	msg := &message{note: n, to: p, channel: email, addresses: []string{p.address}, released: m.now, fate: mustArrive}
	m.messages = append(m.messages, msg)
	n.messages = append(n.messages, msg)
	p.messages = append(p.messages, msg)

	if n.when == tomorrow || n.kind.overnight {
		msg.released.day++
	}
	if n.kind.hasQuietHours && p.sleepsOn(msg.released.day) {
		msg.released.day++
	}
	if step := slices.IndexFunc(n.kind.chain, func(c channel) bool { return p.accepts[c] }); step >= 0 {
		msg.channel = n.kind.chain[step]
	} else {
		msg.fate, msg.excuses = mustNotArrive, []string{"suppressed"}
	}
	m.heedChoices(msg)
}

func (m *model) heedChoices(msg *message) {
	if msg.to.unsubscribed && msg.kind.optional && msg.channel == email {
		m.stop(msg, "unsubscribed")
	}
	if slices.Contains(msg.to.turnedOff, msg.kind) {
		m.stop(msg, "preference_off")
	}
}

// isWaiting is whether no drain can have sent a message yet.
func (m *model) isWaiting(msg *message) bool {
	return msg.released.day > m.now.day || msg.released.commits == m.now.commits
}

// isSettled is whether a message had to leave by the end of an earlier day.
func (m *model) isSettled(msg *message) bool {
	return msg.released.day < m.now.day && !msg.isRationed()
}

// stop is certain for a message that is still waiting. Otherwise it races with the drains that are running.
func (m *model) stop(msg *message, reason string) {
	if m.isSettled(msg) {
		return
	}
	if !slices.Contains(msg.excuses, reason) {
		msg.excuses = append(msg.excuses, reason)
	}
	switch {
	case m.isWaiting(msg):
		msg.fate = mustNotArrive
	case msg.fate == mustArrive:
		msg.fate, msg.stopped = mayArrive, m.now.commits
	}
}

func (m *model) cancel(n *note) {
	reason := "cancelled"
	if n.to == nil {
		reason = "batch_cancelled"
	}
	for _, msg := range n.messages {
		m.stop(msg, reason)
	}
}

func (m *model) erase(p *person) {
	p.erased = true
	m.members[p.tenant] = slices.DeleteFunc(m.members[p.tenant], func(member *person) bool { return member == p })
	for _, msg := range p.messages {
		m.stop(msg, "contact_removed")
	}
}

func (m *model) unsubscribe(p *person) {
	p.unsubscribed = true
	for _, msg := range p.messages {
		m.heedChoices(msg)
	}
}

func (m *model) turnOff(p *person, k *kind) {
	p.turnedOff = append(p.turnedOff, k)
	for _, msg := range p.messages {
		m.heedChoices(msg)
	}
}

func (m *model) move(p *person, address string) {
	p.address = address
	p.destinations = append(p.destinations, address)
	for _, msg := range p.messages {
		switch {
		case msg.keepsItsAddress(), m.isSettled(msg):
		case msg.released.day > m.now.day:
			msg.addresses = []string{address}
		default:
			msg.addresses = append(msg.addresses, address)
		}
	}
}

// keepsItsAddress is whether a message is a notification that was due at once.
func (msg *message) keepsItsAddress() bool {
	return msg.note.to != nil && msg.when == atOnce && !msg.kind.digest && !msg.kind.hasQuietHours
}

// judge says what is wrong with the receipts that carry a message, if anything.
func (msg *message) judge(receipts []receipt) error {
	if len(receipts) == 0 && msg.fate == mustArrive {
		return errors.New("it was lost")
	}
	for _, r := range receipts {
		switch {
		case msg.fate == mustNotArrive:
			return errors.New("it arrived")
		case msg.fate == mayArrive && r.runStarted.commits >= msg.stopped:
			return errors.New("it was sent by a drain that started after it was stopped")
		case r.delivery != receipts[0].delivery:
			return errors.New("two deliveries carried it")
		case r.channel != msg.channel:
			return errors.New("it took the wrong channel")
		case r.channel == email && !slices.Contains(msg.addresses, r.destination):
			return fmt.Errorf("it went to none of %q", msg.addresses)
		case r.channel == email && msg.kind.hasTemplate && r.greets != msg.to.id:
			return errors.New("it greets somebody else")
		case r.runStarted.day < msg.released.day:
			return errors.New("it came early")
		case r.runStarted.day > msg.released.day && !msg.isRationed():
			return errors.New("it came late")
		case msg.kind.hasQuietHours && msg.to.sleepsOn(r.runStarted.day):
			return errors.New("it came in quiet hours")
		}
	}
	return nil
}

// isRationed is whether a message counts towards a daily limit.
func (msg *message) isRationed() bool {
	return msg.to.tenant == rationedTenant && msg.channel == email && !msg.kind.urgent
}
