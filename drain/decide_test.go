package drain

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/store"
)

func TestAnAttemptEndsOnlyOnADefiniteAnswerOrAUselessKey(t *testing.T) {
	first, replay := attempt{}, attempt{replays: 1}
	error500 := channels.Result{Outcome: channels.Unknown, Replay: channels.ReplayMayBeCached}
	for name, c := range map[string]struct {
		attempt attempt
		result  channels.Result
		next    store.AttemptFate
		delay   float64
	}{
		"accepted":             {replay, channels.Result{Outcome: channels.Accepted}, store.AttemptAccepted, 0},
		"rejected":             {replay, channels.Result{Outcome: channels.Rejected}, store.AttemptEnded, 0},
		"try later":            {first, channels.Result{Outcome: channels.TryLater}, store.AttemptEnded, 0},
		"throttled at first":   {first, channels.Result{Outcome: channels.Throttled}, store.AttemptEnded, 0},
		"unavailable at first": {first, channels.Result{Outcome: channels.Unavailable}, store.AttemptEnded, 0},
		"withdrawn at first":   {first, channels.Result{Outcome: channels.Withdrawn}, store.AttemptEnded, 0},
		"throttled replay":     {replay, channels.Result{Outcome: channels.Throttled, RetryAfter: 7 * time.Second}, store.AttemptStaysOpen, 7},
		"unavailable replay":   {replay, channels.Result{Outcome: channels.Unavailable}, store.AttemptStaysOpen, 2},
		"withdrawn replay":     {replay, channels.Result{Outcome: channels.Withdrawn}, store.AttemptStaysOpen, 0},
		"no answer":            {first, channels.Result{}, store.AttemptStaysOpen, 1},
		"no answer all day":    {attempt{replays: 1400, serverErrors: 1}, channels.Result{}, store.AttemptStaysOpen, 60},
		"a first 500":          {replay, error500, store.AttemptStaysOpen, 3},
		"a second 500":         {attempt{replays: 1, serverErrors: 1}, error500, store.AttemptEnded, 0},
		"another payload":      {first, channels.Result{Replay: channels.ReplayUseless}, store.AttemptEnded, 0},
	} {
		if got := decideAttempt(c.attempt, c.result); got.Next != c.next || got.DelaySeconds != c.delay {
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
				channels.Unknown, channels.Rejected, channels.TryLater, channels.Throttled, channels.Unavailable, channels.Withdrawn,
			}).Draw(t, "outcome"),
			RetryAfter: time.Duration(rapid.IntRange(0, 86_400).Draw(t, "retry after")) * time.Second,
		}
		got := r.decide(1, attempts, result)

		rejected, retried := result.Outcome == channels.Rejected, result.Outcome == channels.TryLater || result.Outcome == channels.Unknown
		fails, delay := rejected || retried && attempts+1 >= r.maxAttempts, time.Duration(got.DelaySeconds*float64(time.Second))
		for promise, kept := range map[string]bool{
			"only a refusal or a doubt costs an attempt": got.CostsAttempt == (rejected || retried),
			"it fails or stays pending":                  got.Next == map[bool]store.Status{true: store.Failed, false: store.Pending}[fails],
			"doubt is marked":                            got.InDoubt == (result.Outcome == channels.Unknown),
			"each try has a reason":                      (got.Reason == "") == (result.Outcome == channels.Withdrawn),
			"each try moves it back":                     fails || (delay > 0) == (result.Outcome != channels.Withdrawn),
			"no wait is much over six hours":             delay <= 6*time.Hour*11/10,
			"a back-off honours Retry-After":             fails || !retried || delay >= min(result.RetryAfter, 6*time.Hour),
			"a throttle waits as told, within bounds":    result.Outcome != channels.Throttled || delay == min(max(result.RetryAfter, time.Second), 10*time.Minute),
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
		hours += rules{13}.decide(1, attempts, channels.Result{Outcome: channels.TryLater}).DelaySeconds / 3600
	}
	if hours < 21 || hours > 26 {
		t.Errorf("they last %.1f hours", hours)
	}
}
