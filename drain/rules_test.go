package drain

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

func TestAnAttemptEndsOnlyOnADefiniteAnswerOrAUselessKey(t *testing.T) {
	first, replay := queue.Attempt{}, queue.Attempt{Replays: 1}
	error500 := channels.Result{Outcome: channels.Unknown, Replay: channels.ReplayMayBeCached}
	for name, c := range map[string]struct {
		attempt queue.Attempt
		result  channels.Result
		next    queue.AttemptFate
		delay   float64
	}{
		"accepted":             {replay, channels.Result{Outcome: channels.Accepted}, queue.AttemptAccepted, 0},
		"rejected":             {replay, channels.Result{Outcome: channels.Rejected}, queue.AttemptEnded, 0},
		"try later":            {first, channels.Result{Outcome: channels.TryLater}, queue.AttemptEnded, 0},
		"throttled at first":   {first, channels.Result{Outcome: channels.Throttled}, queue.AttemptEnded, 0},
		"unavailable at first": {first, channels.Result{Outcome: channels.Unavailable}, queue.AttemptEnded, 0},
		"withdrawn at first":   {first, channels.Result{Outcome: channels.Withdrawn}, queue.AttemptEnded, 0},
		"throttled replay":     {replay, channels.Result{Outcome: channels.Throttled, RetryAfter: 7 * time.Second}, queue.AttemptStaysOpen, 7},
		"unavailable replay":   {replay, channels.Result{Outcome: channels.Unavailable}, queue.AttemptStaysOpen, 0},
		"refused replay":       {replay, channels.Result{Outcome: channels.Refused}, queue.AttemptStaysOpen, toTheBack.Seconds()},
		"withdrawn replay":     {replay, channels.Result{Outcome: channels.Withdrawn}, queue.AttemptStaysOpen, 0},
		"no answer":            {first, channels.Result{}, queue.AttemptStaysOpen, 1},
		"no answer all day":    {queue.Attempt{Replays: 1400, ServerErrors: 1}, channels.Result{}, queue.AttemptStaysOpen, 60},
		"a first 500":          {replay, error500, queue.AttemptStaysOpen, 3},
		"a second 500":         {queue.Attempt{Replays: 1, ServerErrors: 1}, error500, queue.AttemptEnded, 0},
		"another payload":      {first, channels.Result{Replay: channels.ReplayUseless}, queue.AttemptEnded, 0},
	} {
		if got := decideAttempt(c.attempt, c.result, false); got.Next != c.next || got.DelaySeconds != c.delay {
			t.Errorf("%s: got %s after %v s, want %s after %v s", name, got.Next, got.DelaySeconds, c.next, c.delay)
		}
	}
}

func TestOnlyARejectionOrTheLastAttemptFailsADelivery(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rules{maxAttempts: rapid.IntRange(1, 10_000).Draw(t, "max attempts")}
		attempts := rapid.IntRange(0, r.maxAttempts+1).Draw(t, "attempts")
		result := channels.Result{
			Outcome: rapid.SampledFrom([]channels.Outcome{
				channels.Unknown, channels.Rejected, channels.TryLater, channels.Refused, channels.Throttled,
				channels.Unavailable, channels.Withdrawn,
			}).Draw(t, "outcome"),
			RetryAfter: time.Duration(rapid.IntRange(0, 86_400).Draw(t, "retry after")) * time.Second,
		}
		blamed := rapid.SampledFrom([]cost{freeRetry, chargedBackOff}).Draw(t, "blame")
		if result.Outcome == channels.TryLater || result.Outcome == channels.Unknown {
			blamed = chargedBackOff
		} else if result.Outcome != channels.Refused {
			blamed = freeRetry
		}
		got := r.decide(&queue.Claim{Attempts: attempts}, result, blamed)

		rejected, retried := result.Outcome == channels.Rejected, blamed == chargedBackOff
		fails, delay := rejected || retried && attempts+1 >= r.maxAttempts, time.Duration(got.DelaySeconds*float64(time.Second))
		for promise, kept := range map[string]bool{
			"only its own trouble is charged":         got.CostsAttempt == (rejected || retried),
			"it fails or stays pending":               got.Next == map[bool]queue.Status{true: queue.Failed, false: queue.Pending}[fails],
			"each try has a reason":                   (got.Reason == "") == (result.Outcome == channels.Withdrawn),
			"each refusal moves it back":              fails || delay > 0 || result.Outcome == channels.Withdrawn || result.Outcome == channels.Unavailable,
			"no wait is much over six hours":          delay <= 6*time.Hour*11/10 || result.Outcome == channels.Withdrawn,
			"a back-off honours Retry-After":          fails || !retried || delay >= min(result.RetryAfter, 6*time.Hour),
			"a throttle waits as told, within bounds": result.Outcome != channels.Throttled || delay == min(max(result.RetryAfter, time.Second), 10*time.Minute),
		} {
			if !kept {
				t.Fatalf("%s, but got %+v", promise, got)
			}
		}
	})
}

func TestThirteenAttemptsLastAboutADay(t *testing.T) {
	var hours float64
	for attempts := range 13 {
		hours += rules{13}.decide(&queue.Claim{Attempts: attempts}, channels.Result{Outcome: channels.TryLater}, chargedBackOff).DelaySeconds / 3600
	}
	if hours < 21 || hours > 26 {
		t.Errorf("they last %.1f hours", hours)
	}
}

func TestARefusedReplayKeepsItsKeyUntilTheRefusalHasLasted(t *testing.T) {
	refused := channels.Result{Outcome: channels.Refused}
	for replays := 1; replays < replaysBeforeBlame; replays++ {
		if fate := decideAttempt(queue.Attempt{Replays: replays}, refused, true); fate.Next != queue.AttemptStaysOpen || fate.DelaySeconds < 1 {
			t.Errorf("replay %d: got %+v", replays, fate)
		}
	}
	if fate := decideAttempt(queue.Attempt{Replays: replaysBeforeBlame}, refused, true); fate.Next != queue.AttemptEnded {
		t.Errorf("a lasting refusal: got %+v", fate)
	}
}
