package drain

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

func TestAPanicWhileComposingFailsThatDeliveryAndNotTheRun(t *testing.T) {
	control, release := newControl(t.Context(), time.Now(), Options{MaxTime: time.Hour})
	defer release()
	recorder := newRecorder(nil, nil, nil)
	settler := &settler{judge: blame.NewJudge(), recorder: recorder, meter: &meter{}, log: slog.New(slog.DiscardHandler)}
	// Without a composer, composing any message panics.
	d := &dispatcher{control: control, settler: settler}

	if d.compose(&request{deliveries: newDeliveries(2)}) || control.firstFault() != nil {
		t.Fatalf("a message was composed, or the run failed with %v", control.firstFault())
	}
	if len(recorder.pending.Setbacks) != 2 {
		t.Fatalf("the setbacks are %+v, want two", recorder.pending.Setbacks)
	}
	for _, setback := range recorder.pending.Setbacks {
		if setback.Next != queue.Failed || !setback.BadContent || !strings.Contains(setback.Reason, "nil pointer") {
			t.Errorf("got %+v", setback)
		}
	}
}
