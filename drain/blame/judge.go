package blame

import (
	"maps"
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
	evenOdds                = 2
	// For this long after an acceptance, the provider counts as accepting mail.
	lately = 2 * time.Second
	// Where each destination has its own server, a delivery that has waited this long is charged without other evidence.
	patienceWithServer = 24 * time.Hour
)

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
	lanes       lanes
	senders     senders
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
	return &Judge{lanes: newLanes(), senders: newSenders(), streak: 1}
}

// Recall starts from what earlier runs saw.
func (j *Judge) Recall(setup Setup, memory Memory) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.independent, j.senders.installation = setup.Independent, setup.Sender
	j.lastAccepted = memory.LastAccepted
	if memory.Unavailable {
		j.outage.begin()
	}
	for address, refused := range memory.RefusedSenders {
		j.senders.recall(address, refused)
	}
}

// Observe takes in a try, and settles the tries that it can. Those may be earlier ones, and not this one.
func (j *Judge) Observe(t *Try) {
	j.mu.Lock()
	rulings := j.observe(t)
	j.mu.Unlock()
	settle(rulings)
}

// ObserveShared takes in the refusal of a request in which one of several messages may be to blame, and says
// how to find that one. The request gets no verdict.
func (j *Judge) ObserveShared(t *Try) Search {
	j.mu.Lock()
	search, rulings := j.observeShared(t)
	j.mu.Unlock()
	settle(rulings)
	return search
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
	state := j.outage.state()
	state.HoldsVersion = j.senders.version + j.lanes.version
	return state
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

// Suspicion counts a lane's refusals since the provider last accepted anything, and the refusals that accuse its sender.
func (j *Judge) Suspicion(lane Lane, sender string) (refusals int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if record := j.lanes.all[lane]; record != nil && record.streak == j.streak {
		refusals = record.inStreak
	}
	if s := j.senders.accused[sender]; s != nil {
		refusals += s.accusation.count
	}
	return refusals
}

// IsProven reports whether the provider has accepted mail from a source in this run, and has not refused its sender since.
func (j *Judge) IsProven(source Source) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.senders.of(source.Sender); s != nil && (!s.isProven() || s.refusal != nil) {
		return false
	}
	return source.Lane == Lane{} || j.lanes.of(source.Lane).accepted > 0
}

// IsHeld reports whether mail from a source may go only as a probe, because its sender is refused or its lane is set apart.
func (j *Judge) IsHeld(source Source) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.senders.refused[source.Sender] != nil || j.lanes.apart[source.Lane]
}

// IsProbeDue reports whether it is time to try one mail of a refused sender.
func (j *Judge) IsProbeDue(sender string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.senders.refused[sender]
	return s != nil && !time.Now().Before(s.refusal.NextProbe)
}

// Holds returns the refused senders, and the lanes that are set apart.
func (j *Judge) Holds() (refused map[string]Hold, apart map[Lane]bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.senders.holds(), maps.Clone(j.lanes.apart)
}

// NoteWaiting notes that a refused sender holds mail of this tenant.
func (j *Judge) NoteWaiting(sender string, tenant int32) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.senders.noteWaiting(sender, tenant)
}

// NoteLanes takes the sender of each lane with work, by tenant. That is "" for a lane that may mix senders.
func (j *Judge) NoteLanes(senders map[int32][]string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.senders.noteLanes(senders)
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
	news, isNews = j.news, j.hasNews || len(j.senders.changed) > 0
	news.RefusedSenders, news.AcceptedSenders = j.senders.takeChanges()
	news.Unavailable = j.outage.isConfirmed()
	j.news, j.hasNews = News{}, false
	return news, isNews
}

// Trouble returns an outage, or else a sender that this run saw refused.
func (j *Judge) Trouble() Trouble {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.outage.isConfirmed() {
		return Trouble{Reason: j.outage.cause.Reason}
	}
	return j.senders.trouble(j.acceptedInThisRun)
}

// The methods below need j.mu locked.

func (j *Judge) observe(t *Try) []ruling {
	if t.Result.Outcome == channels.Withdrawn {
		return []ruling{{t, OnProvider}}
	}
	j.hasNews = true
	mayBeItsContent := t.Result.NamesContent || t.Result.Outcome == channels.Refused && !t.Result.NamesSender
	if mayBeItsContent && len(t.Deliveries) == 1 && !j.outage.isOn() {
		j.lanes.refusedAlone(t.Deliveries[0].Lane)
	}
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
			j.lanes.accept(d.Lane)
			if s := j.senders.of(d.Sender); s != nil {
				j.senders.accept(s, t.Began)
			}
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
	// An accepted request is evidence only about refusals that came before it began.
	j.senders.refuseAccused(t.Began)
	return j.convictUndecided(func(u undecided) bool {
		// Words that name the sender are disproved only by an acceptance of that sender.
		if s := j.senders.accusedBy(u.Try); s != nil {
			return s.refusal != nil || s.lastAccepted.After(u.refusedAt)
		}
		return t.Began.After(u.refusedAt)
	})
}

func (j *Judge) convictUndecided(isDecided func(undecided) bool) (convicted []ruling) {
	j.undecided = slices.DeleteFunc(j.undecided, func(u undecided) bool {
		if !isDecided(u) {
			return false
		}
		convicted = append(convicted, j.convict(u.Try))
		return true
	})
	return convicted
}

func (j *Judge) observeShared(t *Try) (Search, []ruling) {
	if t.Result.TryPartial {
		return ByHalves, nil
	}
	j.hasNews = true
	search := ByHalves
	if t.Result.NamesSender {
		search = j.senders.search(t)
	} else if t.Result.Outcome == channels.Refused {
		search = j.lanes.search(t.Deliveries)
	}
	if search == Found {
		j.news.Error = t.Result.Reason
		return Found, nil
	}
	odds := j.oddsAgainst(t)
	// What the provider has never accepted is refused as likely as not.
	if search != ByHalves {
		odds = evenOdds
	}
	if j.extendStreak(t, odds); j.seemsDown() {
		return NoSearch, j.declareDown()
	}
	return search, nil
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

// weigh is for a refusal that names neither the recipient nor the message, and for a request without any answer.
func (j *Judge) weigh(t *Try) []ruling {
	j.news.Error = t.Result.Reason
	if j.isKnownTrouble(t) {
		return []ruling{j.convict(t)}
	}
	s := j.senders.accusedBy(t)
	if s != nil {
		j.senders.accuse(s, t.Result.Reason)
	}
	// Only the installation's address can stand for the whole account. A tenant's says nothing about the provider.
	if s == nil || j.senders.isInstallations(s) {
		j.extendStreak(t, j.oddsAgainst(t))
	} else if s.isAccusedCredibly() {
		j.senders.refuse(s, t.Result.Reason)
		return append(j.convictUndecided(func(u undecided) bool { return j.senders.accusedBy(u.Try) == s }), j.convict(t))
	}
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
	switch s := j.senders.of(t.Sender()); {
	case j.independent && time.Since(d.WaitingSince) > patienceWithServer:
		return true
	case j.outage.isOn():
		return false
	case s != nil && s.refusal != nil:
		return true
	case s != nil && t.Result.NamesSender:
		senderWentSinceItsLastTry := d.Tries > 0 && time.Since(s.lastAccepted) < d.SinceTry
		return s.isProven() && s.accusation == nil && (d.Charges > 0 || senderWentSinceItsLastTry)
	}
	lane := j.lanes.of(d.Lane)
	othersWentSinceItsLastTry := d.Tries > 0 && j.acceptedInThisRun && time.Since(j.lastAccepted) < d.SinceTry
	laneIsOnlyRefused := lane.accepted == 0 && !lane.firstRefusal.IsZero()
	othersWentSinceLaneWasRefused := j.lastAccepted.After(lane.firstRefusal) && time.Since(j.lastAccepted) < lately
	return d.Charges > 0 || othersWentSinceItsLastTry || laneIsOnlyRefused && othersWentSinceLaneWasRefused
}

// convict blames a refusal on the delivery, or on its sender.
func (j *Judge) convict(t *Try) ruling {
	j.lanes.of(t.Deliveries[0].Lane).refused++
	if t.Result.Outcome == channels.Refused {
		if j.senders.convict(t) {
			return ruling{t, OnSender}
		}
		// Which of several deliveries it was will show when they go again.
		if len(t.Deliveries) > 1 {
			return ruling{t, OnProvider}
		}
	}
	j.news.Moved = true
	return ruling{t, OnDelivery}
}

// conclude blames a short streak that came right after acceptances on its deliveries. Any other streak means that the provider is down.
func (j *Judge) conclude() []ruling {
	followsAcceptances := j.acceptedInThisRun && (len(j.undecided) == 0 || j.undecided[0].Began.Sub(j.lastAccepted) < lately)
	if j.surprise > 0 && !followsAcceptances {
		return j.declareDown()
	}
	return j.convictUndecided(func(undecided) bool { return true })
}

func (j *Judge) extendStreak(t *Try, odds float64) {
	j.surprise += math.Log(odds)
	j.lastFailure = t.Result
	j.news.Error = t.Result.Reason
	for _, d := range t.Deliveries {
		j.lanes.of(d.Lane).noteRefusal(j.streak, t.Began)
	}
}

// oddsAgainst says how unlikely a refusal was. Another refusal of mail that was refused before is no surprise.
func (j *Judge) oddsAgainst(t *Try) float64 {
	if t.IsRepeat {
		return evenOdds
	}
	return min(j.lanes.of(t.Deliveries[0].Lane).oddsAgainstRefusal(), mostOddsOfOne)
}

func (j *Judge) seemsDown() bool { return j.outage.isOn() || j.surprise >= math.Log(downOdds) }

// declareDown blames all undecided refusals on the provider.
func (j *Judge) declareDown() (acquitted []ruling) {
	j.outage.confirm(j.lastFailure)
	j.lanes.acquit()
	j.hasNews = true
	for _, u := range j.undecided {
		acquitted = append(acquitted, ruling{u.Try, OnProvider})
	}
	j.undecided = nil
	return acquitted
}
