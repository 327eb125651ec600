package drain

import (
	"slices"
	"sync"

	"notifyctl/channels"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// maxFailuresInRow makes a channel unavailable until the next run, which spares the queue's attempts.
const maxFailuresInRow = 20

// health is what a run has seen of one channel.
type health struct {
	mu            sync.Mutex
	failuresInRow int
	// blamed holds the deliveries among those failures whose refusal blamed the set-up. Each counts once.
	blamed  []int64
	tripped bool
	// outage is the cause while the channel counts as unavailable.
	outage string
	// setupFault is a missing setting that holds up only some deliveries.
	setupFault error
	unreported store.ChannelReport
}

// observe takes in a request's result, and reports whether the channel is now out for this run.
// On a channel whose destinations are independent, one's failure says nothing about the next.
func (h *health) observe(delivery int64, result channels.Result, independent bool) (tripped bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if result.Outcome == channels.Withdrawn || result.Gone && independent {
		return h.tripped
	}
	if result.Outcome == channels.Accepted {
		h.unreported.Succeeded, h.unreported.Refusals, h.failuresInRow, h.blamed = true, 0, 0, nil
	} else {
		h.unreported.Refusals++
		h.unreported.Error = result.Reason
	}
	switch {
	case h.tripped:
	case result.Outcome == channels.Accepted, result.Outcome == channels.Rejected:
		h.outage = ""
	case result.BlamesSetup && slices.Contains(h.blamed, delivery):
		h.outage = result.Reason
	case !independent:
		if h.failuresInRow++; result.BlamesSetup {
			h.blamed = append(h.blamed, delivery)
		}
		if h.tripped = h.failuresInRow >= maxFailuresInRow; h.tripped || result.Outcome == channels.Unavailable || result.BlamesSetup {
			h.outage = result.Reason
		}
	}
	return h.tripped
}

// cannotOpen marks the channel unavailable for want of a setting.
func (h *health) cannotOpen(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tripped, h.outage, h.unreported.Error = true, err.Error(), err.Error()
}

func (h *health) lacksSetting(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setupFault, h.unreported.Error = err, err.Error()
	h.unreported.Refusals++
}

func (h *health) served(tenant store.TenantID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unreported.LastTenant = tenant
}

// report returns what has not been reported yet, and whether there is anything.
func (h *health) report() (store.ChannelReport, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := h.unreported
	if h.unreported = (store.ChannelReport{}); report == h.unreported {
		return report, false
	}
	report.Unavailable = h.outage != ""
	return report, true
}

// trouble is why the run must exit 1, or nil.
func (h *health) trouble(channel store.Channel) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage != "" {
		return problem.Failure.Errorf("%s is unavailable: %s", channel, h.outage).Then("its deliveries stay queued; `notifyctl doctor` checks the set-up")
	}
	return h.setupFault
}
