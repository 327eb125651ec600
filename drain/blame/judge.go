package blame

import (
	"math"
	"slices"
	"sync"
	"time"

	"notifyctl/channels"
)

const (
	// A streak of refusals that chance would give once in 10,000 times means that the provider is down.
	// No single refusal counts for more than one in 20, so it takes at least four.
	downOdds, mostOddsOfOne = 10_000, 20
	// For this long after an acceptance, the provider counts as accepting mail.
	lately = 2 * time.Second
	// This many refusals of a sender's mail, and no acceptance, point at the sender whatever their words.
	refusalsOfSender = 5
	// Where each destination has its own server, a delivery that has waited this long is charged without other evidence.
	patienceWithServer = 24 * time.Hour
)

// laneRecord is how the provider has treated one lane in this run.
type laneRecord struct {
	accepted, refused int
	firstRefusal      time.Time
	// newlyRefused leaves out retries, which were singled out before and say nothing about their sender.
	newlyRefused int
	// inStreak counts its refusals in the streak whose number is streak.
	streak, inStreak int
}

// undecided is a refusal that waits for evidence.
type undecided struct {
	*Try
	refusedAt time.Time
}

// Judge weighs what one provider refuses against what it accepts. It is safe for concurrent use.
type Judge struct {
	mu sync.Mutex
	// independent is set when each destination has its own server.
	independent bool
	lanes       map[Lane]*laneRecord
	senders     senderHolds
	// lastAccepted is when the last accepted request began, in this run or an earlier one.
	lastAccepted      time.Time
	acceptedInThisRun bool

	// A streak is the failures since the last acceptance, and streak is its number.
	streak int
	// surprise is the logarithm of the odds against the streak.
	surprise    float64
	lastFailure channels.Result
	undecided   []undecided
	outage      outage

	news    News
	hasNews bool
}

// NewJudge returns a judge who has seen nothing.
func NewJudge() *Judge {
	return &Judge{lanes: map[Lane]*laneRecord{}, senders: senderHolds{}, streak: 1}
}

// Recall starts from what earlier runs saw. independent says that each destination has its own server.
func (j *Judge) Recall(memory Memory, independent bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.independent, j.lastAccepted = independent, memory.LastAccepted
	if memory.Unavailable {
		j.outage.begin()
	}
	for _, tenant := range memory.RefusedSenders {
		j.senders[tenant] = &senderHold{}
	}
}

// Observe takes in a try, and settles the tries that it can. Those may be earlier ones, and not this one.
func (j *Judge) Observe(t *Try) {
	j.mu.Lock()
	rulings := j.observe(t)
	j.mu.Unlock()
	settle(rulings)
}

// ObserveShared takes in the refusal of a request in which one of several messages may be to blame, and
// reports whether the provider seems down. The caller settles or splits that request.
func (j *Judge) ObserveShared(t *Try) (down bool) {
	if t.Result.TryPartial {
		return false
	}
	j.mu.Lock()
	j.hasNews = true
	j.extendStreak(t, j.oddsAgainst(t))
	var rulings []ruling
	if down = j.seemsDown(); down {
		rulings = j.declareDown()
	}
	j.mu.Unlock()
	settle(rulings)
	return down
}

// Conclude settles the undecided tries, for when no more evidence will come.
func (j *Judge) Conclude() {
	j.mu.Lock()
	rulings := j.conclude()
	j.mu.Unlock()
	settle(rulings)
}

// Undecided counts the deliveries that wait for evidence.
func (j *Judge) Undecided() (deliveries int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, u := range j.undecided {
		deliveries += len(u.Deliveries)
	}
	return deliveries
}

// WasAccepting reports whether the provider was accepting other requests when one began.
func (j *Judge) WasAccepting(began time.Time) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.acceptedInThisRun && !j.outage.isOn() && began.Sub(j.lastAccepted) < lately
}

// State says whether the provider seems down.
func (j *Judge) State() State {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.outage.state()
}

// IsCertainlyDown reports whether the provider says that it accepts nothing. One that is silent may be accepting everything.
func (j *Judge) IsCertainlyDown() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.outage.isConfirmed() && j.outage.cause.Outcome != channels.Unknown
}

// Probed notes that a probe is on its way.
func (j *Judge) Probed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outage.probed()
}

// RefusalsInStreak counts a lane's refusals since the provider last accepted anything.
func (j *Judge) RefusalsInStreak(lane Lane) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	if record := j.lanes[lane]; record != nil && record.streak == j.streak {
		return record.inStreak
	}
	return 0
}

// RefusedSenders returns the tenants whose sender is refused, with true for those whose mail is held just now.
func (j *Judge) RefusedSenders() map[int32]bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	tenants := map[int32]bool{}
	for tenant, hold := range j.senders {
		tenants[tenant] = time.Now().Before(hold.until)
	}
	return tenants
}

// CannotOpen marks the provider as unavailable for want of a setting.
func (j *Judge) CannotOpen(reason string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outage.confirm(channels.Result{Outcome: channels.Unavailable, Reason: reason})
	j.news.Error, j.hasNews = reason, true
}

// CannotCompose notes a delivery that stays queued for want of a setting.
func (j *Judge) CannotCompose(reason string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.news.Error, j.hasNews = reason, true
	j.news.Refusals++
}

// Moved notes that a delivery ended without a request.
func (j *Judge) Moved() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.news.Moved, j.hasNews = true, true
}

// TakeNews returns what has happened since the last call, and whether anything has.
func (j *Judge) TakeNews() (news News, isNews bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	news, isNews = j.news, j.hasNews
	news.Unavailable = j.outage.isConfirmed()
	j.news, j.hasNews = News{}, false
	return news, isNews
}

// Trouble returns the provider's words if it is down, or else if it accepted nothing and refused a sender.
func (j *Judge) Trouble() (outage, refusedSender string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.outage.isConfirmed() {
		return j.outage.cause.Reason, ""
	}
	for _, hold := range j.senders {
		if hold.reason != "" && !j.acceptedInThisRun {
			return "", hold.reason
		}
	}
	return "", ""
}

// The methods below need j.mu locked.

func (j *Judge) observe(t *Try) []ruling {
	if t.Result.Outcome == channels.Withdrawn {
		return []ruling{{t, OnProvider}}
	}
	j.hasNews = true
	switch t.Result.Outcome {
	case channels.Accepted:
		return append(j.accept(t), ruling{t, OnDelivery})
	case channels.Rejected, channels.TryLater:
		j.noteNamedRefusal(t)
		return []ruling{{t, OnDelivery}}
	case channels.Throttled:
		j.news.Error = t.Result.Reason
		return []ruling{{t, OnProvider}}
	case channels.Unavailable:
		j.extendStreak(t, math.Inf(1))
		return append(j.declareDown(), ruling{t, OnProvider})
	default:
		return j.weigh(t)
	}
}

// accept ends the streak, and convicts the refusals that waited for this evidence.
func (j *Judge) accept(t *Try) (convicted []ruling) {
	acceptedAny := false
	for i, d := range t.Deliveries {
		if t.Result.For(i).Outcome == channels.Accepted {
			acceptedAny = true
			j.lane(d).accepted++
			j.senders.lift(d.Tenant, &j.news)
		}
	}
	j.news.Moved = true
	if !acceptedAny {
		return nil
	}
	j.lastAccepted, j.acceptedInThisRun = later(j.lastAccepted, t.Began), true
	j.streak++
	j.surprise, j.lastFailure, j.outage = 0, channels.Result{}, outage{}
	j.news.Succeeded, j.news.Refusals = true, 0
	// Blame a refusal on its delivery only if this accepted request started after it.
	j.undecided = slices.DeleteFunc(j.undecided, func(u undecided) bool {
		if !t.Began.After(u.refusedAt) {
			return false
		}
		convicted = append(convicted, j.convict(u.Try))
		return true
	})
	return convicted
}

// noteNamedRefusal is for a refusal that names the recipient or the message. It is no evidence about other mail.
func (j *Judge) noteNamedRefusal(t *Try) {
	j.outage.answered()
	j.news.Moved = true
	// Browsers drop their subscriptions all the time, which is no error.
	if t.Result.Gone && j.independent {
		return
	}
	j.news.Error = t.Result.Reason
	if t.Result.Outcome == channels.Rejected {
		j.news.Refusals++
	}
}

// weigh is for a refusal in unclear words, and for a request without any answer.
func (j *Judge) weigh(t *Try) []ruling {
	j.news.Error = t.Result.Reason
	if j.isKnownTrouble(t) {
		return []ruling{j.convict(t)}
	}
	j.extendStreak(t, j.oddsAgainst(t))
	switch {
	case j.seemsDown():
		return append(j.declareDown(), ruling{t, OnProvider})
	case t.Result.Outcome == channels.Unknown, t.StaysOpen:
		// What follows from these does not depend on whose fault they are, so they need not wait.
		return []ruling{{t, OnProvider}}
	}
	j.undecided = append(j.undecided, undecided{t, time.Now()})
	return nil
}

// isKnownTrouble reports whether earlier evidence already singles out the delivery, its lane or its sender.
func (j *Judge) isKnownTrouble(t *Try) bool {
	d := t.Deliveries[0]
	if t.Result.NamesSender && d.OwnSender || j.independent && time.Since(d.WaitingSince) > patienceWithServer {
		return true
	}
	if j.outage.isOn() {
		return false
	}
	lane := j.lane(d)
	othersWentSinceItsLastTry := d.Tries > 0 && j.acceptedInThisRun && time.Since(j.lastAccepted) < d.SinceTry
	laneIsOnlyRefused := lane.accepted == 0 && !lane.firstRefusal.IsZero()
	othersWentSinceLaneWasRefused := j.lastAccepted.After(lane.firstRefusal) && time.Since(j.lastAccepted) < lately
	return d.Charges > 0 || othersWentSinceItsLastTry || laneIsOnlyRefused && othersWentSinceLaneWasRefused || j.senders[d.Tenant] != nil
}

// convict blames a refusal on the delivery, or on its sender.
func (j *Judge) convict(t *Try) ruling {
	d := t.Deliveries[0]
	lane := j.lane(d)
	lane.refused++
	if d.Charges == 0 {
		lane.newlyRefused++
	}
	refusesAllOfSender := d.OwnSender && lane.accepted == 0 && (lane.newlyRefused >= refusalsOfSender || j.senders[d.Tenant] != nil)
	if t.Result.Outcome == channels.Refused && (t.Result.NamesSender || refusesAllOfSender) {
		j.senders.hold(d.Tenant, t.Result.Reason, &j.news)
		return ruling{t, OnSender}
	}
	j.news.Moved = true
	return ruling{t, OnDelivery}
}

// conclude blames a short streak that came right after acceptances on its deliveries. Any other streak means that the provider is down.
func (j *Judge) conclude() (rulings []ruling) {
	followsAcceptances := j.acceptedInThisRun && (len(j.undecided) == 0 || j.undecided[0].Began.Sub(j.lastAccepted) < lately)
	if j.surprise > 0 && !followsAcceptances {
		return j.declareDown()
	}
	for _, u := range j.undecided {
		rulings = append(rulings, j.convict(u.Try))
	}
	j.undecided = nil
	return rulings
}

func (j *Judge) extendStreak(t *Try, odds float64) {
	j.surprise += math.Log(odds)
	j.lastFailure = t.Result
	j.news.Error = t.Result.Reason
	for _, d := range t.Deliveries {
		lane := j.lane(d)
		if lane.firstRefusal.IsZero() {
			lane.firstRefusal = t.Began
		}
		if lane.streak != j.streak {
			lane.streak, lane.inStreak = j.streak, 0
		}
		lane.inStreak++
	}
}

// oddsAgainst says how unlikely a refusal was, going by its lane's record (Laplace's rule of succession).
// They are one in two for a lane that has shown nothing yet, and for mail that was refused before.
func (j *Judge) oddsAgainst(t *Try) float64 {
	if t.IsRepeat {
		return 2
	}
	lane := j.lane(t.Deliveries[0])
	return min(float64(lane.accepted+lane.refused+2)/float64(lane.refused+1), mostOddsOfOne)
}

func (j *Judge) seemsDown() bool { return j.outage.isOn() || j.surprise >= math.Log(downOdds) }

// declareDown blames all undecided refusals on the provider.
func (j *Judge) declareDown() (acquitted []ruling) {
	j.outage.confirm(j.lastFailure)
	j.hasNews = true
	for _, u := range j.undecided {
		acquitted = append(acquitted, ruling{u.Try, OnProvider})
	}
	j.undecided = nil
	return acquitted
}

func (j *Judge) lane(of Delivery) *laneRecord {
	record := j.lanes[of.Lane]
	if record == nil {
		record = &laneRecord{}
		j.lanes[of.Lane] = record
	}
	return record
}
