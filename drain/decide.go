package drain

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"notifyctl/channels"
	"notifyctl/store"
)

const (
	// With 13 attempts, the back-off adds up to about a day.
	firstBackOff, longestBackOff = 2 * time.Second, 6 * time.Hour
	// A replay costs nothing and settles a doubt, so it comes sooner, and at least with each cron run.
	firstReplayDelay, longestReplayDelay = time.Second, time.Minute
	unavailableDelay                     = 2 * time.Second
	defaultThrottle, longestThrottle     = time.Second, 10 * time.Minute
	// A key is abandoned this long before the provider forgets it.
	keyMargin = time.Hour
	// For this long, an open attempt outweighs a member's pause, cancel or opt-out.
	openAttemptGrace = 10 * time.Minute
	maxServerErrors  = 2
	// For this long after enqueue, a refusal that blames the set-up counts as an outage.
	setupPatience, longestSetupDelay = 24 * time.Hour, 5 * time.Minute
)

// attempt is what deciding needs to know of a request that has an idempotency key.
type attempt struct {
	key string
	// replays is 0 for the first call. From then on an earlier call may have been accepted.
	replays, serverErrors int
}

// rules turn a provider's answer into what happens next. They touch nothing.
type rules struct {
	maxAttempts int
}

// decideAttempt says what becomes of an attempt.
func decideAttempt(a attempt, result channels.Result) store.AttemptResult {
	decision := store.AttemptResult{Key: a.key, Next: store.AttemptEnded, ServerErrors: a.serverErrors}
	var delay time.Duration
	switch result.Outcome {
	case channels.Accepted:
		decision.Next = store.AttemptAccepted
		return decision
	case channels.Rejected, channels.TryLater:
		return decision
	case channels.Unknown:
		if result.Replay == channels.ReplayMayBeCached {
			decision.ServerErrors++
		}
		if result.Replay == channels.ReplayUseless || decision.ServerErrors >= maxServerErrors {
			return decision
		}
		delay = tripled(firstReplayDelay, a.replays, longestReplayDelay)
	default:
		// The provider never looked at this call, which says nothing about an earlier one.
		if a.replays == 0 {
			return decision
		}
		delay = freeRetryDelay(result)
	}
	decision.Next, decision.DelaySeconds = store.AttemptStaysOpen, delay.Seconds()
	return decision
}

// whyAbandon returns why an open attempt must not be replayed, or "".
func whyAbandon(a *store.Attempt, limits channels.Limits) string {
	switch {
	case limits.KeyLifetime == 0:
		return "the mailer changed while the outcome was unknown"
	case a.Age >= limits.KeyLifetime-keyMargin:
		return "the outcome was still unknown when the idempotency key ran out"
	case a.Obstructed && a.Age >= openAttemptGrace:
		return "the outcome is unknown, and the request holds mail that may no longer be sent"
	}
	return ""
}

// excuse turns a refusal such as "relay access denied" into an outage, so that the delivery goes
// minutes after that is mended, not hours of back-off later. It may concern only some recipients,
// so the wait grows until they no longer lead every run, and an old one pays attempts again.
func excuse(result channels.Result, age time.Duration) channels.Result {
	if result.Outcome == channels.TryLater && result.BlamesSetup && age < setupPatience {
		result.Outcome, result.RetryAfter = channels.Unavailable, min(age/4, longestSetupDelay)
	}
	return result
}

// needsSplit reports whether a refusal may be the fault of just one of several messages.
func needsSplit(result channels.Result, messages int) bool {
	return messages > 1 && (result.Outcome == channels.Rejected || result.Outcome == channels.TryLater)
}

// decide says what becomes of a delivery that stood alone, or whose attempt has ended, and was not
// accepted. attempts is how many it had used before.
func (r rules) decide(id int64, attempts int, result channels.Result) store.Setback {
	setback := tried(id, result)
	switch result.Outcome {
	case channels.Rejected:
		setback.Next, setback.CostsAttempt, setback.Gone = store.Failed, true, result.Gone
	case channels.TryLater, channels.Unknown:
		setback.CostsAttempt, setback.InDoubt = true, result.Outcome == channels.Unknown
		if attempts+1 >= r.maxAttempts {
			setback.Next = store.Failed
			break
		}
		// The jitter keeps deliveries that failed together from coming back together.
		backOff := tripled(firstBackOff, attempts, longestBackOff).Seconds() * (0.9 + 0.2*rand.Float64())
		setback.DelaySeconds = max(backOff, min(result.RetryAfter, longestBackOff).Seconds())
	default:
		setback.DelaySeconds = freeRetryDelay(result).Seconds()
	}
	return setback
}

// tried hands a delivery back at no cost, with the try noted in its story if there was one.
func tried(id int64, result channels.Result) store.Setback {
	setback := store.Setback{ID: id, Next: store.Pending}
	if result.Outcome != channels.Withdrawn {
		setback.Outcome, setback.Reason = result.Outcome.String(), cmp.Or(result.Reason, result.Outcome.String())
	}
	return setback
}

// freeRetryDelay is the wait after an outcome that costs no attempt.
func freeRetryDelay(result channels.Result) time.Duration {
	switch result.Outcome {
	case channels.Throttled:
		return min(cmp.Or(result.RetryAfter, defaultThrottle), longestThrottle)
	case channels.Unavailable:
		if result.BlamesSetup {
			return max(unavailableDelay, result.RetryAfter)
		}
		return unavailableDelay
	}
	return 0
}

func tripled(first time.Duration, times int, most time.Duration) time.Duration {
	return time.Duration(min(float64(first)*math.Pow(3, float64(times)), float64(most)))
}
