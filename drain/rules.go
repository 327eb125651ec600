package drain

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

const (
	// With 13 attempts, the back-off adds up to about a day.
	firstBackOff, longestBackOff = 2 * time.Second, 6 * time.Hour
	// A replay cannot repeat a mail and ends a doubt, so it comes sooner: within a minute, for the next cron run.
	firstReplayDelay, longestReplayDelay = time.Second, time.Minute
	defaultThrottle, longestThrottle     = time.Second, 10 * time.Minute
	// Any delay puts a delivery at the back of its lane, so that the next probe tries another.
	toTheBack = time.Microsecond
	// The provider may keep a 500 under the key, so the key is given up after this many.
	maxServerErrors = 2
	// The first call of a refused replay may have been accepted. A new key would repeat it, so the old key gets this many replays.
	replaysBeforeBlame = 8
	// A delivery that is throttled after this many tries, without a Retry-After, may be the only one that is throttled.
	throttlesBelieved = 5
)

// cost is what a failed try costs its delivery.
type cost int

const (
	freeRetry cost = iota
	// freeBackOff is for a request without an answer during an outage. It must wait, since each new key may repeat it.
	freeBackOff
	// chargedBackOff counts towards --max-attempts.
	chargedBackOff
)

func costOf(verdict blame.Verdict) cost {
	if verdict == blame.OnDelivery {
		return chargedBackOff
	}
	return freeRetry
}

// rules decide what becomes of a delivery. They are pure functions.
type rules struct {
	maxAttempts int
}

// doubtThrottle turns a throttle into an unclear refusal if one delivery keeps getting it. Otherwise that recipient would slow every run.
func doubtThrottle(result channels.Result, req *request) channels.Result {
	triedOften := len(req.deliveries) == 1 && req.deliveries[0].Tries >= throttlesBelieved
	if result.Outcome == channels.Throttled && result.RetryAfter == 0 && triedOften {
		result.Outcome = channels.Refused
	}
	return result
}

// decideAttempt says what becomes of an attempt. acceptsOthers is whether the provider is taking other requests.
func decideAttempt(a queue.Attempt, result channels.Result, acceptsOthers bool) queue.AttemptResult {
	decision := queue.AttemptResult{Key: a.Key, Next: queue.AttemptEnded, ServerErrors: a.ServerErrors}
	var delay time.Duration
	switch outcome := result.Outcome; {
	case outcome == channels.Accepted:
		decision.Next = queue.AttemptAccepted
		return decision
	case outcome == channels.Rejected, outcome == channels.TryLater, result.TryPartial:
		return decision
	case outcome == channels.Unknown:
		if result.Replay == channels.ReplayMayBeCached {
			decision.ServerErrors++
		}
		if result.Replay == channels.ReplayUseless || decision.ServerErrors >= maxServerErrors {
			return decision
		}
		delay = tripled(firstReplayDelay, a.Replays, longestReplayDelay)
	case a.Replays == 0:
		return decision
	case outcome == channels.Refused && acceptsOthers:
		if a.Replays >= replaysBeforeBlame {
			return decision
		}
		delay = tripled(firstReplayDelay, a.Replays, longestReplayDelay)
	default:
		// The provider never looked at this call, which says nothing about an earlier one.
		delay = freeRetryDelay(result)
	}
	decision.Next, decision.DelaySeconds = queue.AttemptStaysOpen, delay.Seconds()
	return decision
}

// decide says what becomes of a delivery that was not accepted, and is in no open attempt.
func (r rules) decide(claim *queue.Claim, result channels.Result, cost cost) queue.Setback {
	setback := tried(claim.ID, result)
	switch {
	case result.Outcome == channels.Rejected:
		setback.Next, setback.CostsAttempt = queue.Failed, true
		setback.Gone, setback.BadContent = result.Gone, result.NamesContent
	case cost == freeBackOff:
		setback.DelaySeconds = backOff(claim.Tries / maxServerErrors)
	case cost == freeRetry:
		setback.DelaySeconds = freeRetryDelay(result).Seconds()
	case claim.Attempts+1 >= r.maxAttempts:
		setback.Next, setback.CostsAttempt = queue.Failed, true
	default:
		setback.CostsAttempt, setback.DelaySeconds = true, max(backOff(claim.Attempts), min(result.RetryAfter, longestBackOff).Seconds())
	}
	return setback
}

// obstacle is why a claim must not be sent, if anything. A crash or a given-up attempt charges a
// delivery without deciding about it, so that is where they meet --max-attempts.
func (r rules) obstacle(claim *queue.Claim) queue.Obstacle {
	if claim.Obstacle.Next == "" && claim.MaybeDuplicate && claim.Attempts >= r.maxAttempts {
		return queue.Obstacle{Next: queue.Failed, Reason: "it is unknown whether its last attempt was sent, and it has no attempts left"}
	}
	return claim.Obstacle
}

// backOff is in seconds. The jitter keeps deliveries that failed together from coming back together.
func backOff(failures int) float64 {
	return tripled(firstBackOff, failures, longestBackOff).Seconds() * (0.9 + 0.2*rand.Float64())
}

// tried hands a delivery back at no cost, with the try noted in its story if there was one.
func tried(id int64, result channels.Result) queue.Setback {
	setback := queue.Setback{ID: id, Next: queue.Pending}
	if result.Outcome != channels.Withdrawn {
		setback.Outcome, setback.Reason = result.Outcome.String(), cmp.Or(result.Reason, result.Outcome.String())
	}
	return setback
}

// freeRetryDelay is the wait after an outcome that costs no attempt. During an outage there is next
// to none, since the probes set the pace and all must go as soon as it ends.
func freeRetryDelay(result channels.Result) time.Duration {
	switch result.Outcome {
	case channels.Throttled:
		return min(cmp.Or(result.RetryAfter, defaultThrottle), longestThrottle)
	case channels.Refused:
		return toTheBack
	case channels.Withdrawn:
		return result.RetryAfter
	default:
		return 0
	}
}

func tripled(first time.Duration, times int, most time.Duration) time.Duration {
	return time.Duration(min(float64(first)*math.Pow(3, float64(times)), float64(most)))
}
