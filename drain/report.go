package drain

import (
	"time"

	"notifyctl/channels"
	"notifyctl/internal/problem"
	"notifyctl/store/queue"
)

// cannotOpen marks the provider unavailable for want of a setting.
func (h *health) cannotOpen(err error, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outage.confirm(channels.Result{Outcome: channels.Unavailable, Reason: err.Error()}, now)
	h.news.Error, h.hasNews = err.Error(), true
}

func (h *health) lacksSetting(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lacking = err
	h.news.Error, h.hasNews = err.Error(), true
	h.news.Refusals++
}

// moved notes that a delivery ended without a request.
func (h *health) moved() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.news.Moved, h.hasNews = true, true
}

// report returns what has not been reported yet, and whether there is anything.
func (h *health) report() (report queue.Report, isNews bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	report, isNews = h.news, h.hasNews
	report.Unavailable = h.outage.isConfirmed()
	h.news, h.hasNews = queue.Report{Independent: report.Independent}, false
	return report, isNews
}

// troubles are why the run must exit 1.
func (h *health) troubles(provider string) []error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage.isConfirmed() {
		return []error{problem.Failure.Errorf("%s is unavailable: %s", provider, h.outage.cause.Reason).
			Then("its deliveries stay queued; `notifyctl doctor` checks the set-up")}
	}
	for _, hold := range h.senders {
		if hold.reason != "" && !h.acceptedAny {
			return []error{problem.Failure.Errorf("%s refuses a tenant's sender: %s", provider, hold.reason).
				Then("its deliveries stay queued; `notifyctl status` names the tenant"), h.lacking}
		}
	}
	return []error{h.lacking}
}
