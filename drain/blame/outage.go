package blame

import (
	"time"

	"notifyctl/channels"
)

const (
	// While the refusals may be about some recipients only, a probe goes this often, and after probePatience less often.
	probeEvery, slowProbeEvery = 200 * time.Millisecond, time.Second
	// After a failed login or connection the gap doubles up to this, since relays ban clients that insist.
	slowestRedial = 4 * time.Second
	// A run without --wait stays this long for a provider to come back.
	probePatience = 3 * time.Second
)

// State says whether a provider seems down, and when to probe it.
type State struct {
	// Down is set while it seems down, Probing once a probe has gone, and LongDown once it is not worth staying for.
	Down, Probing, LongDown bool
	// MayBeRecipients is set while another lane's mail might well be accepted.
	MayBeRecipients bool
	// NextProbe is for a lane that was refused already, and NextProbeOfUntried for any other.
	NextProbe, NextProbeOfUntried time.Time
	// HoldsVersion changes whenever a sender is refused or a lane is set apart, and when that ends.
	HoldsVersion int
}

// outage is a time in which a provider seems down. The zero value is none.
type outage struct {
	since time.Time
	// cause has no reason as long as only an earlier run has seen the outage.
	cause     channels.Result
	probes    int
	lastProbe time.Time
}

func (o *outage) isOn() bool        { return !o.since.IsZero() }
func (o *outage) isConfirmed() bool { return o.cause.Reason != "" }

func (o *outage) begin() {
	if !o.isOn() {
		o.since = time.Now()
	}
}

func (o *outage) confirm(cause channels.Result) {
	o.begin()
	o.cause = cause
	if cause.Reason == "" {
		o.cause.Reason = cause.Outcome.String()
	}
}

func (o *outage) probed() {
	if o.isOn() {
		o.probes++
		o.lastProbe = time.Now()
	}
}

// answered notes a reply about one delivery. The provider is at least reachable, so the next probe may
// go at once, and an outage that is only remembered is over.
func (o *outage) answered() {
	if !o.isConfirmed() {
		*o = outage{}
	}
	o.lastProbe = time.Time{}
}

func (o *outage) state() State {
	state := State{Down: o.isOn(), Probing: o.probes > 0, MayBeRecipients: o.cause.Outcome != channels.Unavailable}
	state.LongDown = state.Down && time.Since(o.since) > probePatience
	lastProbe, gap, gapForUntried := o.lastProbe, probeEvery, probeEvery
	switch {
	case !state.MayBeRecipients:
		gap = min(probeEvery<<min(o.probes, 5), slowestRedial)
		gapForUntried = gap
		lastProbe = later(lastProbe, o.since)
	case state.LongDown:
		gap = slowProbeEvery
	}
	state.NextProbe, state.NextProbeOfUntried = lastProbe.Add(gap), lastProbe.Add(gapForUntried)
	return state
}
