package blame

import "time"

// A tenant whose sender is refused is held for twice as long each time.
const firstSenderHold, longestSenderHold = 2 * time.Second, 30 * time.Second

// senderHold is a tenant whose sender was refused, and has not been accepted since.
type senderHold struct {
	// reason is empty as long as only an earlier run has seen the refusal.
	reason string
	length time.Duration
	until  time.Time
}

type senderHolds map[int32]*senderHold

func (s senderHolds) hold(tenant int32, reason string, news *News) {
	if s[tenant] == nil {
		s[tenant] = &senderHold{}
	}
	// Requests that were under way together count as one refusal.
	if hold := s[tenant]; time.Now().After(hold.until) {
		hold.length = min(max(2*hold.length, firstSenderHold), longestSenderHold)
		hold.reason, hold.until = reason, time.Now().Add(hold.length)
		noteSender(news, tenant, reason)
	}
}

func (s senderHolds) lift(tenant int32, news *News) {
	if s[tenant] != nil {
		delete(s, tenant)
		noteSender(news, tenant, "")
	}
}

func noteSender(news *News, tenant int32, reason string) {
	if news.Senders == nil {
		news.Senders = map[int32]string{}
	}
	news.Senders[tenant] = reason
}
