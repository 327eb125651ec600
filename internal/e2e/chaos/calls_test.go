package chaos

import (
	"fmt"
	"slices"
	"strconv"

	"notifyctl/internal/testkit/apptest"
)

// repertoire is all that an application does. Each call also tells the model.
var repertoire = []func(*application){
	sends(plain), sends(reset), sends(invoice), sends(news), sends(reminder), sends(mention), sends(alarm),
	sendsItems(comment), sendsItems(activity), (*application).sendToBareAddresses,
	broadcasts(plainBatch), broadcasts(news), broadcasts(reminder, mention, alarm, invoice),
	(*application).cancel, (*application).replace, (*application).repeat, (*application).cancelBatch,
	(*application).erase, (*application).move, (*application).unsubscribe, (*application).turnOff,
}

const (
	// Calls that stop or change something choose among this many of the latest notes, which drains may be at.
	recentNotes = 16

	content = `kind => nullif($2, ''), subject => $3, url => $4, data => $5,
		send_at => clock_timestamp() + $6::text::interval, key => $7`
)

// newNote gives a note a number and a key of its own.
func (a *application) newNote(k *kind, when timing, to *person) *note {
	a.numbered++
	return &note{number: a.numbered, kind: k, when: when, key: "k" + strconv.Itoa(a.numbered), to: to}
}

// arguments are the tenant and those of content, followed by more.
func (a *application) arguments(n *note, more ...any) []any {
	var subject, url, data, delay *string
	if title := fmt.Sprint("Note ", n.number); n.kind.hasTemplate {
		data = new(fmt.Sprintf(`{"title": %q}`, title))
	} else {
		subject, url = &title, new("/inbox")
	}
	switch n.when {
	case inASecond:
		delay = new("1 second")
	case tomorrow:
		delay = new("12 hours")
	}
	return append([]any{a.tenant, n.kind.name, subject, url, data, delay, n.key}, more...)
}

func (a *application) callSend(n *note, replace bool) int64 {
	// An item would otherwise join yesterday's digest, if that has not been folded yet.
	digestKey := strconv.Itoa(a.model.now.day)
	return a.queryID(`select notify.send($1, `+content+`, contact => $8, replace => $9, digest_key => $10)`,
		a.arguments(n, n.to.id, replace, digestKey)...)
}

func (a *application) send(n *note, replace bool) {
	n.id = a.callSend(n, replace)
	a.tx.notes = append(a.tx.notes, n)
	a.onCommit(func() { a.model.send(n, n.to) })
}

func (a *application) anyTiming() timing {
	return pick(a.dice, []timing{atOnce, atOnce, inASecond, tomorrow})
}

func sends(k *kind) func(*application) {
	return func(a *application) {
		for range 5 {
			a.send(a.newNote(k, a.anyTiming(), a.someone(anybody)), false)
		}
	}
}

func sendsItems(k *kind) func(*application) {
	return func(a *application) {
		for _, items := range []int{1, 2, 4} {
			reader := a.someone(anybody)
			for range items {
				a.send(a.newNote(k, atOnce, reader), false)
			}
		}
	}
}

func (a *application) sendToBareAddresses() {
	for range 3 {
		n := a.newNote(plain, a.anyTiming(), a.someone(stays))
		n.id = a.queryID(`select notify.send($1, `+content+`, email => $8)`, a.arguments(n, n.to.address)...)
		a.onCommit(func() { a.model.send(n, n.to) })
	}
}

func broadcasts(kinds ...*kind) func(*application) {
	return func(a *application) {
		n := a.newNote(pick(a.dice, kinds), a.anyTiming(), nil)
		n.id = a.queryID(`select notify.broadcast($1, '{members}', `+content+`)`, a.arguments(n)...)
		a.tx.notes = append(a.tx.notes, n)
		a.onCommit(func() { a.model.broadcast(n, a.tenant) })
	}
}

// finalizeBatch queues a personalised batch as an operator does. No transaction may be open.
func (a *application) finalizeBatch() {
	n := a.newNote(plainBatch, atOnce, nil)
	file := a.app.Write("batch.md", fmt.Sprintf("---\nsubject: Note %d\ngroups: [members]\n---\nDear {{.id}}, we are **closed**.\n", n.number))
	n.id = apptest.JSON[struct{ ID int64 }](a.app, "batch", "create", "--file", file, "--tenant", a.tenant).ID
	a.app.OK("batch", "finalize", strconv.FormatInt(n.id, 10), "--yes")
	a.notes = append(a.notes, n)
	a.model.commit([]func(){func() { a.model.broadcast(n, a.tenant) }})
}

// latest returns the newest of the notes that fit, this transaction's included.
func (a *application) latest(count int, fits func(*note) bool) (found []*note) {
	for _, n := range slices.Backward(slices.Concat(a.notes, a.tx.notes)) {
		if len(found) < count && fits(n) {
			found = append(found, n)
		}
	}
	return found
}

// someNotifications returns a few recent ones whose key still stands for them.
func (a *application) someNotifications() []*note {
	recent := a.latest(recentNotes, func(n *note) bool {
		return n.to != nil && a.isKnown(n.to) && !slices.Contains(a.takenBack, n)
	})
	a.dice.Shuffle(len(recent), func(i, j int) { recent[i], recent[j] = recent[j], recent[i] })
	return recent[:min(len(recent), 3)]
}

func (a *application) takeBack(n *note) {
	a.takenBack = append(a.takenBack, n)
	a.onCommit(func() { a.model.cancel(n) })
}

func (a *application) cancel() {
	for _, n := range a.someNotifications() {
		a.exec(`select notify.cancel($1, $2, contact => nullif($3, ''))`, a.tenant, n.key, pick(a.dice, []string{"", n.to.id}))
		a.takeBack(n)
	}
}

func (a *application) replace() {
	for _, earlier := range a.someNotifications() {
		n := a.newNote(earlier.kind, earlier.when, earlier.to)
		n.key = earlier.key
		a.takeBack(earlier)
		a.send(n, true)
	}
}

// repeat uses keys again, which queues nothing.
func (a *application) repeat() {
	for _, earlier := range a.someNotifications() {
		n := a.newNote(earlier.kind, atOnce, earlier.to)
		n.key = earlier.key
		if id := a.callSend(n, false); id != earlier.id {
			a.t.Fatalf("the key %s gave the notification %d, and then %d", n.key, earlier.id, id)
		}
	}
}

func (a *application) cancelBatch() {
	for _, n := range a.latest(1, func(n *note) bool { return n.to == nil }) {
		a.exec(`select notify.cancel_batch($1)`, n.id)
		a.takeBack(n)
	}
}

func (a *application) erase() {
	p := a.change(anybody)
	a.exec(`select notify.remove_contact($1, $2)`, a.tenant, p.id)
	a.onCommit(func() { a.model.erase(p) })
}

func (a *application) move() {
	p := a.change(func(p *person) bool { return p.moves })
	address := fmt.Sprintf("%s.%d@%s.example", p.id, len(p.destinations), a.tenant)
	a.exec(`select notify.upsert_contact($1, $2, $3)`, a.tenant, p.id, address)
	a.onCommit(func() { a.model.move(p, address) })
}

func (a *application) unsubscribe() {
	p := a.change(stays)
	a.exec(`select notify.set_unsubscribed($1, $2)`, a.tenant, p.address)
	a.onCommit(func() { a.model.unsubscribe(p) })
}

func (a *application) turnOff() {
	p, k := a.change(anybody), pick(a.dice, []*kind{news, reminder, mention, alarm, comment, activity})
	a.exec(`select notify.set_preference($1, $2, $3, '{}')`, a.tenant, p.id, k.name)
	a.onCommit(func() { a.model.turnOff(p, k) })
}
