package drain

import (
	"time"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

const (
	// Refusals that may be about some recipients are probed at this pace, and after probePatience at slowProbeEvery.
	probeEvery, slowProbeEvery = 200 * time.Millisecond, time.Second
	// Failed logins and connections are probed half as often each time, since relays ban those who insist.
	slowestRedial = 4 * time.Second
	// A run without --wait stays this long for a provider to come back.
	probePatience = 3 * time.Second
	// A tenant whose sender is refused is held for twice as long each time.
	firstSenderHold, longestSenderHold = 2 * time.Second, 30 * time.Second
)

// outage is a time in which a provider seems down. The zero value is none.
type outage struct {
	since time.Time
	// cause has no reason while only an earlier run has found it so.
	cause     channels.Result
	probes    int
	lastProbe time.Time
}

func (o *outage) isOn() bool        { return !o.since.IsZero() }
func (o *outage) isConfirmed() bool { return o.cause.Reason != "" }

func (o *outage) begin(now time.Time) {
	if !o.isOn() {
		o.since = now
	}
}

func (o *outage) confirm(cause channels.Result, now time.Time) {
	o.begin(now)
	o.cause = cause
	if cause.Reason == "" {
		o.cause.Reason = cause.Outcome.String()
	}
}

// answered is for a probe that told nothing about the provider, so the next may go at once.
func (o *outage) answered() {
	if !o.isConfirmed() {
		*o = outage{}
	}
	o.lastProbe = time.Time{}
}

// healthState is what the claimer needs to know.
type healthState struct {
	// down is set while the provider seems down, probing once a probe has gone, and longDown after probePatience.
	down, probing, longDown bool
	// mayBeRecipients is set while another lane's mail might well be accepted.
	mayBeRecipients               bool
	nextProbe, nextProbeOfUntried time.Time
}

func (h *health) state(now time.Time) healthState {
	h.mu.Lock()
	defer h.mu.Unlock()
	o := h.outage
	state := healthState{down: o.isOn(), probing: o.probes > 0, mayBeRecipients: o.cause.Outcome != channels.Unavailable}
	state.longDown = state.down && now.Sub(o.since) > probePatience
	gap, gapForUntried := probeEvery, probeEvery
	switch {
	case !state.mayBeRecipients:
		gap = min(probeEvery<<min(o.probes, 5), slowestRedial)
		gapForUntried = gap
		o.lastProbe = later(o.lastProbe, o.since)
	case state.longDown:
		gap = slowProbeEvery
	}
	state.nextProbe, state.nextProbeOfUntried = o.lastProbe.Add(gap), o.lastProbe.Add(gapForUntried)
	return state
}

func (h *health) probed(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage.isOn() {
		h.outage.probes++
		h.outage.lastProbe = now
	}
}

// certainlyDown reports whether the provider takes nothing, and says so. One that is silent may be taking all.
func (h *health) certainlyDown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outage.isConfirmed() && h.outage.cause.Outcome != channels.Unknown
}

// leastRefused returns the lanes with the fewest refusals in this streak, and how many that is.
func (h *health) leastRefused(heads []queue.Head) (lanes map[laneKey]bool, refusals int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, head := range heads {
		inStreak := 0
		if record := h.lanes[keyOf(head)]; record != nil && record.streak == h.streak {
			inStreak = record.inStreak
		}
		if lanes == nil || inStreak < refusals {
			lanes, refusals = map[laneKey]bool{}, inStreak
		}
		if inStreak == refusals {
			lanes[keyOf(head)] = true
		}
	}
	return lanes, refusals
}

// senderHold is a tenant whose sender was refused, and has not been accepted since.
type senderHold struct {
	// reason is empty while only an earlier run has found it so.
	reason string
	length time.Duration
	until  time.Time
}

type senderHolds map[queue.TenantID]*senderHold

func (s senderHolds) hold(tenant queue.TenantID, reason string, now time.Time, news *queue.Report) {
	if s[tenant] == nil {
		s[tenant] = &senderHold{}
	}
	// Requests that were under way together were refused once.
	if hold := s[tenant]; now.After(hold.until) {
		hold.length = min(max(2*hold.length, firstSenderHold), longestSenderHold)
		hold.reason, hold.until = reason, now.Add(hold.length)
		noteSender(news, tenant, reason)
	}
}

func (s senderHolds) lift(tenant queue.TenantID, news *queue.Report) {
	if s[tenant] != nil {
		delete(s, tenant)
		noteSender(news, tenant, "")
	}
}

func noteSender(news *queue.Report, tenant queue.TenantID, reason string) {
	if news.Senders == nil {
		news.Senders = map[queue.TenantID]string{}
	}
	news.Senders[tenant] = reason
}

// heldTenants are those whose mail is not to be claimed just now.
func (h *health) heldTenants(now time.Time) map[queue.TenantID]bool {
	return h.tenantsWhere(func(hold *senderHold) bool { return now.Before(hold.until) })
}

// refusedSenders are the tenants whose mail would likely spoil a shared request.
func (h *health) refusedSenders() map[queue.TenantID]bool {
	return h.tenantsWhere(func(*senderHold) bool { return true })
}

func (h *health) tenantsWhere(matches func(*senderHold) bool) map[queue.TenantID]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	tenants := map[queue.TenantID]bool{}
	for tenant, hold := range h.senders {
		if matches(hold) {
			tenants[tenant] = true
		}
	}
	return tenants
}
