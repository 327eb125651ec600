package chaos

import (
	"regexp"
	"slices"
	"strconv"

	"notifyctl/internal/testkit/apptest"
)

// receipt is an arrival, with what can be read from it.
type receipt struct {
	arrival
	delivery   int64
	runStarted moment
	greets     string
}

// delivery is a row of notify.deliveries.
type delivery struct {
	ID             int64   `json:"id"`
	Contact        string  `json:"contact"`
	Channel        channel `json:"channel"`
	Address        string  `json:"address"`
	Status         string  `json:"status"`
	Reason         string  `json:"reason"`
	Kind           string  `json:"kind"`
	NotificationID int64   `json:"notification_id"`
	BatchID        int64   `json:"batch_id"`
	MaybeDuplicate bool    `json:"maybe_duplicate"`
	ProviderID     string  `json:"provider_id"`
}

// origin names a message as the database does: by its notification, or by its batch and contact.
type origin struct {
	notification, batch int64
	contact             string
}

func (d delivery) origin() origin {
	if d.BatchID == 0 {
		return origin{notification: d.NotificationID}
	}
	return origin{batch: d.BatchID, contact: d.Contact}
}

func (msg *message) origin() origin {
	switch {
	case msg.note.to != nil:
		return origin{notification: msg.id}
	case msg.to.erased:
		return origin{batch: msg.id}
	default:
		return origin{batch: msg.id, contact: msg.to.id}
	}
}

// audit compares three accounts: the model's, the providers' and the database's.
type audit struct {
	*chaos
	deliveries map[int64]delivery
	byOrigin   map[origin][]delivery
	ofMessage  map[*message][]receipt
	ofDelivery map[int64][]receipt
	problems   int
}

var (
	runPattern      = regexp.MustCompile(`\brun(\d+)\b`)
	deliveryPattern = regexp.MustCompile(`^\w+-(\d+)-`)
	notePattern     = regexp.MustCompile(`Note (\d+)`)
	greetingPattern = regexp.MustCompile(`Dear (p\d+)`)
	addressPattern  = regexp.MustCompile(`[a-z0-9.]+@[a-z]+\.example|\+\d{11}`)
)

func newAudit(c *chaos) *audit {
	a := &audit{
		chaos: c, deliveries: map[int64]delivery{}, byOrigin: map[origin][]delivery{},
		ofMessage: map[*message][]receipt{}, ofDelivery: map[int64][]receipt{},
	}
	for _, d := range apptest.Column[delivery](c.app, `select to_jsonb(d) from notify.deliveries d`) {
		a.deliveries[d.ID] = d
		a.byOrigin[d.origin()] = append(a.byOrigin[d.origin()], d)
	}
	a.fileArrivals()
	return a
}

// fileArrivals files each under its delivery, and under the messages that it carries.
func (a *audit) fileArrivals() {
	type addressed struct {
		note        int
		destination string
	}
	messages := map[addressed]*message{}
	for _, msg := range a.model.messages {
		for _, destination := range msg.to.destinations {
			messages[addressed{msg.number, destination}] = msg
		}
	}
	for _, arrived := range a.providers.arrivals() {
		r := a.read(arrived)
		a.ofDelivery[r.delivery] = append(a.ofDelivery[r.delivery], r)
		notes := numbersIn(r.text, notePattern)
		if len(notes) == 0 {
			a.report("this carries nothing: %+v", r)
		}
		for _, number := range notes {
			if msg := messages[addressed{number, r.destination}]; msg != nil {
				a.ofMessage[msg] = append(a.ofMessage[msg], r)
			} else {
				a.report("nobody committed note %d for this destination: %+v", number, r)
			}
		}
	}
}

func (a *audit) read(arrived arrival) receipt {
	run, id := numbersIn(arrived.origin, runPattern), numbersIn(arrived.messageID, deliveryPattern)
	if len(run) != 1 || len(id) != 1 {
		a.t.Fatalf("this does not name its run and its delivery: %+v", arrived)
	}
	r := receipt{arrival: arrived, delivery: int64(id[0]), runStarted: a.drains.started[run[0]]}
	if match := greetingPattern.FindStringSubmatch(r.text); match != nil {
		r.greets = match[1]
	}
	return r
}

// numbersIn returns the different numbers that a pattern's group matches.
func numbersIn(text string, pattern *regexp.Regexp) (numbers []int) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		if number, err := strconv.Atoi(match[1]); err == nil && !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// report shows only the first problems, as one fault can spoil thousands of messages.
func (a *audit) report(format string, args ...any) {
	a.t.Helper()
	if a.problems++; a.problems <= 10 {
		a.t.Errorf(format, args...)
	}
}

// run takes the day from which there was no daily limit.
func (a *audit) run(limitLifted int) {
	fates := map[fate]int{}
	for _, msg := range a.model.messages {
		fates[msg.fate]++
		receipts, rows := a.ofMessage[msg], a.byOrigin[msg.origin()]
		if err := msg.judge(receipts); err != nil {
			a.report("%s: %v\nreceipts: %+v\ndeliveries: %+v", msg, err, receipts, rows)
		} else if !slices.ContainsFunc(rows, func(d delivery) bool { return a.explains(d, msg) }) {
			a.report("%s: the database does not say what became of it\nreceipts: %+v\ndeliveries: %+v", msg, receipts, rows)
		}
	}
	a.t.Logf("%d messages: %v", len(a.model.messages), fates)
	a.checkDeliveries()
	a.checkRepeats()
	a.checkBatches()
	a.checkDailyLimit(limitLifted)
	a.checkErasures()
	if a.problems > 0 {
		a.t.Errorf("%d problems in all", a.problems)
	}
}

// explains is whether a delivery carried a message, or gives a true reason why nothing did.
func (a *audit) explains(d delivery, msg *message) bool {
	receipts := a.ofMessage[msg]
	switch {
	case d.Reason == "digested" && len(receipts) > 0:
		return a.deliveries[receipts[0].delivery].Kind == msg.kind.name
	case d.Reason == "digested":
		return len(msg.excuses) > 0
	case len(receipts) > 0:
		return d.ID == receipts[0].delivery
	case d.Status == "failed":
		return !msg.to.accepts[d.Channel]
	default:
		return slices.Contains(msg.excuses, d.Reason)
	}
}

// checkDeliveries holds the database's account against the providers'.
func (a *audit) checkDeliveries() {
	for id, receipts := range a.ofDelivery {
		if _, known := a.deliveries[id]; !known {
			a.report("the database does not know of %+v", receipts)
		}
	}
	for _, d := range a.deliveries {
		receipts := a.ofDelivery[d.ID]
		var problem string
		switch {
		case !slices.Contains([]string{"sent", "failed", "skipped", "cancelled"}, d.Status):
			problem = "unfinished"
		case d.Status == "sent" && !slices.ContainsFunc(receipts, d.isConfirmedBy):
			problem = "lost"
		case d.Status != "sent" && len(receipts) > 0 && !d.MaybeDuplicate:
			problem = "sent unawares"
		case len(receipts) > 1 && !d.MaybeDuplicate:
			problem = "an unmarked repeat"
		case slices.ContainsFunc(receipts, func(r receipt) bool { return r.messageID != receipts[0].messageID }):
			problem = "a repeat under another id"
		default:
			continue
		}
		a.report("%s: the database has %+v, the provider %+v", problem, d, receipts)
	}
}

func (d delivery) isConfirmedBy(r receipt) bool {
	if d.Channel != email {
		return r.channel == d.Channel
	}
	wasErased := d.Address == ""
	return r.providerID == d.ProviderID && (wasErased || r.destination == d.Address)
}

// checkRepeats holds the mailer to its guarantee.
func (a *audit) checkRepeats() {
	repeats := 0
	for _, receipts := range a.ofDelivery {
		if receipts[0].channel == email {
			repeats += len(receipts) - 1
		}
	}
	most := a.providers.mostRepeats(len(a.drains.started))
	a.t.Logf("%d deliveries arrived, and %d mails were repeated", len(a.ofDelivery), repeats)
	if repeats > most {
		a.report("%d mails were repeated, want at most %d", repeats, most)
	}
	if most == 0 {
		a.checkNoNeedlessMarks()
	}
}

// checkNoNeedlessMarks is for a mailer with idempotency keys. Its attempts are given up only when none
// of their mails may be sent any more. A stalled run may still hear that they were accepted.
func (a *audit) checkNoNeedlessMarks() {
	for _, msg := range a.model.messages {
		for _, r := range a.ofMessage[msg] {
			if d := a.deliveries[r.delivery]; d.Channel == email && d.MaybeDuplicate && msg.fate == mustArrive {
				a.report("%s: it is marked without need: %+v", msg, d)
			}
		}
	}
}

func (a *audit) checkBatches() {
	type counts struct {
		ID                                                int64
		Target, Pending, Sent, Failed, Skipped, Cancelled int
	}
	audience, reached := map[int64]int{}, map[int64]int{}
	for _, msg := range a.model.messages {
		if msg.note.to != nil {
			continue
		}
		audience[msg.id]++
		if receipts := a.ofMessage[msg]; len(receipts) > 0 && a.deliveries[receipts[0].delivery].Status == "sent" {
			reached[msg.id]++
		}
	}
	for _, b := range apptest.Column[counts](a.app, `select to_jsonb(b) from notify.batch_status b`) {
		if b.Target != audience[b.ID] || b.Sent != reached[b.ID] || b.Pending > 0 || b.Sent+b.Failed+b.Skipped+b.Cancelled != b.Target {
			a.report("a batch reached %d of %d people, but counts %+v", reached[b.ID], audience[b.ID], b)
		}
	}
}

// checkDailyLimit leaves out the mails that were in doubt, as those may not have been counted.
func (a *audit) checkDailyLimit(limitLifted int) {
	days := map[int64]int{}
	for _, msg := range a.model.messages {
		for _, r := range a.ofMessage[msg] {
			if msg.isRationed() && !a.deliveries[r.delivery].MaybeDuplicate {
				days[r.delivery] = r.runStarted.day
			}
		}
	}
	sent := make([]int, a.model.now.day+1)
	for _, day := range days {
		sent[day]++
	}
	if slices.Max(sent[:limitLifted]) > dailyLimit {
		a.report("the daily limit is %d, but each day's mails are %v", dailyLimit, sent[:limitLifted])
	}
}

// checkErasures searches a dump, in which only the lists of opt-outs and of dead mailboxes may name an erased person.
func (a *audit) checkErasures() {
	stored := map[string]bool{}
	for _, address := range addressPattern.FindAllString(a.app.Dump("--data-only"), -1) {
		stored[address] = true
	}
	for _, p := range a.model.people {
		if !p.erased && !stored[p.address] {
			a.report("the dump lacks %s, who was not erased", p.address)
		}
		for _, destination := range p.destinations {
			isListed := destination == p.address && (p.unsubscribed || !p.accepts[email])
			if p.erased && stored[destination] && !isListed {
				a.report("%s was erased, but the database still has %s", p.id, destination)
			}
		}
	}
}
