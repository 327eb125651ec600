package blame

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// This many refusals of a sender's mail in a row point at the sender, whatever was accepted before.
	refusalsOfSender = 5
	// A sender's mail is held for as long as it has been refused so far, within these bounds. Then a probe is due.
	shortestHold, longestHold = 2 * time.Second, 30 * time.Second
)

// RefusedSender is a From address that the provider has refused, and has not accepted since.
type RefusedSender struct {
	Reason string
	Since  time.Time
	// Tenants are those whose mail it holds.
	Tenants []int32
}

// Hold is how long a refused sender's mail has waited, and when one of it may go as a probe.
type Hold struct {
	Since, NextProbe time.Time
}

// sender is how the provider has treated one From address.
type sender struct {
	address string
	// lastAccepted is when its last accepted request of this run began. It is zero if there was none.
	lastAccepted time.Time
	// unclear counts the deliveries that were charged for a first unclear refusal.
	unclear int
	// accusation is nil unless a refusal since its last acceptance has named it.
	accusation *accusation
	// refusal is nil unless its mail is held.
	refusal *refusal
}

// accusation is refusals that name a sender, but may yet turn out to be about a recipient or the whole account.
type accusation struct {
	reason string
	since  time.Time
	count  int
}

type refusal struct {
	Hold
	reason  string
	tenants map[int32]bool
	// latest is when this run last refused it, and zero as long as only an earlier run has.
	latest time.Time
}

func (r *refusal) isFromThisRun() bool { return !r.latest.IsZero() }

func (s *sender) isProven() bool { return !s.lastAccepted.IsZero() }

func (s *sender) accuse(reason string) {
	if s.accusation == nil {
		s.accusation = &accusation{since: time.Now()}
	}
	s.accusation.reason = reason
	s.accusation.count++
}

// isAccusedCredibly reports whether the accusation outweighs the sender's record. One that names a sender
// which the provider has just accepted is more likely about a recipient.
func (s *sender) isAccusedCredibly() bool {
	return s.accusation != nil && (!s.isProven() || s.accusation.count >= refusalsOfSender)
}

// senders is the record of all From addresses.
type senders struct {
	// installation is the address of all mail that has none of its own.
	installation string
	all          map[string]*sender
	// accused and refused are those with an accusation and with a refusal.
	accused, refused map[string]*sender
	// changed are those whose refusal has changed since the last news, and version counts such changes.
	changed map[string]*sender
	version int
}

func newSenders() senders {
	return senders{all: map[string]*sender{}, accused: map[string]*sender{}, refused: map[string]*sender{}, changed: map[string]*sender{}}
}

// of returns nil for the empty address.
func (ss *senders) of(address string) *sender {
	s := ss.all[address]
	if s == nil && address != "" {
		s = &sender{address: address}
		ss.all[address] = s
	}
	return s
}

func (ss *senders) isInstallations(s *sender) bool { return s.address == ss.installation }

func (ss *senders) recall(address string, stored RefusedSender) {
	s := ss.of(address)
	s.refusal = &refusal{Hold: Hold{Since: stored.Since}, reason: stored.Reason, tenants: map[int32]bool{}}
	for _, tenant := range stored.Tenants {
		s.refusal.tenants[tenant] = true
	}
	ss.refused[address] = s
}

func (ss *senders) accuse(s *sender, reason string) {
	s.accuse(reason)
	ss.accused[s.address] = s
}

func (ss *senders) dropAccusation(s *sender) {
	s.accusation = nil
	delete(ss.accused, s.address)
}

// accept clears a sender of all that was said against it.
func (ss *senders) accept(s *sender, began time.Time) {
	s.lastAccepted = later(s.lastAccepted, began)
	if s.accusation != nil {
		ss.dropAccusation(s)
	}
	if s.refusal != nil {
		s.refusal = nil
		delete(ss.refused, s.address)
		ss.noteChange(s)
	}
}

// refuse holds a sender's mail until its next probe.
func (ss *senders) refuse(s *sender, reason string) {
	ss.dropAccusation(s)
	if s.refusal == nil {
		s.refusal = &refusal{Hold: Hold{Since: time.Now()}, tenants: map[int32]bool{}}
		ss.refused[s.address] = s
	}
	r := s.refusal
	// Holding the installation's address stops most mail, so a second delivery gets to disprove the first refusal at once.
	if r.isFromThisRun() || !ss.isInstallations(s) {
		r.NextProbe = time.Now().Add(min(max(time.Since(r.Since), shortestHold), longestHold))
	}
	r.reason, r.latest = reason, time.Now()
	ss.noteChange(s)
}

// accusedBy returns the sender that a refusal names, or nil.
func (ss *senders) accusedBy(t *Try) *sender {
	if !t.Result.NamesSender {
		return nil
	}
	return ss.of(t.Sender())
}

// refuseAccused holds the credibly accused senders, now that a request which began later has been accepted.
func (ss *senders) refuseAccused(began time.Time) {
	for _, s := range ss.accused {
		if s.isAccusedCredibly() && began.After(s.accusation.since) {
			ss.refuse(s, s.accusation.reason)
		}
	}
}

// convict reports whether a refusal that is not the provider's fault is its sender's, and holds that sender's mail if so.
func (ss *senders) convict(t *Try) bool {
	s := ss.of(t.Sender())
	if s == nil || !ss.takesBlame(s, t) {
		return false
	}
	// Requests that were under way together count as one refusal.
	if s.refusal == nil || t.Began.After(s.refusal.latest) {
		ss.refuse(s, t.Result.Reason)
	}
	for _, d := range t.Deliveries {
		ss.noteWaiting(s.address, d.Tenant)
	}
	return true
}

func (ss *senders) takesBlame(s *sender, t *Try) bool {
	if s.refusal != nil || t.Result.NamesSender && s.accusation != nil {
		return true
	}
	// A retry was singled out before, and says nothing about its sender.
	if t.Deliveries[0].Charges == 0 {
		s.unclear++
	}
	return !s.isProven() && s.unclear >= refusalsOfSender && !ss.isInstallations(s)
}

// search is for a shared request whose refusal speaks of a sender. It refuses those at the domain that is named, if any.
func (ss *senders) search(t *Try) Search {
	search := ByHalves
	for _, d := range t.Deliveries {
		s := ss.of(d.Sender)
		if s == nil {
			continue
		}
		if _, domain, _ := strings.Cut(s.address, "@"); domain == t.Result.SenderDomain && s.refusal == nil {
			ss.refuse(s, t.Result.Reason)
		}
		if s.refusal != nil {
			ss.noteWaiting(s.address, d.Tenant)
			search = Found
		} else if !s.isProven() && search != Found {
			search = BySenders
		}
	}
	return search
}

// noteWaiting notes that a tenant has mail from this address.
func (ss *senders) noteWaiting(address string, tenant int32) {
	if s := ss.refused[address]; s != nil && !s.refusal.tenants[tenant] {
		s.refusal.tenants[tenant] = true
		ss.changed[address] = s
	}
}

// noteLanes takes the senders of each tenant's lanes, and forgets the tenants that have moved to another address.
func (ss *senders) noteLanes(lanes map[int32][]string) {
	for tenant, addresses := range lanes {
		for _, address := range addresses {
			ss.noteWaiting(address, tenant)
		}
	}
	for address, s := range ss.refused {
		for tenant := range s.refusal.tenants {
			if used, hasWork := lanes[tenant]; hasWork && !slices.Contains(used, address) && !slices.Contains(used, "") {
				delete(s.refusal.tenants, tenant)
				ss.changed[address] = s
			}
		}
	}
}

func (ss *senders) noteChange(s *sender) {
	ss.changed[s.address] = s
	ss.version++
}

func (ss *senders) holds() map[string]Hold {
	holds := map[string]Hold{}
	for address, s := range ss.refused {
		holds[address] = s.refusal.Hold
	}
	return holds
}

// trouble returns a sender that this run saw refused. A tenant's own counts only if nothing was accepted,
// because one customer's set-up is no failure of the run.
func (ss *senders) trouble(acceptedAny bool) (trouble Trouble) {
	for address, s := range ss.refused {
		if s.refusal.isFromThisRun() && ss.isInstallations(s) {
			return Trouble{Sender: address, Reason: s.refusal.reason}
		}
		if s.refusal.isFromThisRun() && !acceptedAny {
			trouble = Trouble{Sender: address, Reason: s.refusal.reason}
		}
	}
	return trouble
}

// takeChanges returns the changed senders that are refused, and those that were accepted again.
func (ss *senders) takeChanges() (refused map[string]RefusedSender, accepted []string) {
	refused = map[string]RefusedSender{}
	for address, s := range ss.changed {
		if r := s.refusal; r != nil {
			refused[address] = RefusedSender{Reason: r.reason, Since: r.Since, Tenants: slices.Sorted(maps.Keys(r.tenants))}
		} else {
			accepted = append(accepted, address)
		}
	}
	clear(ss.changed)
	return refused, accepted
}
