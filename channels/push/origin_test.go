package push

import (
	"testing"
	"testing/synctest"
	"time"
)

func timeOut(t *testing.T, o *origin, meanwhile func()) {
	v := o.enter(t.Context())
	time.Sleep(time.Second)
	meanwhile()
	time.Sleep(requestTimeout)
	o.record(v, true)
	o.leave(v)
}

func admitsTwoAtOnce(t *testing.T, o *origin) bool {
	first, second := o.enter(t.Context()), o.enter(t.Context())
	return first != nil && second != nil
}

func TestASilentServiceGetsOneProbeUntilItAnswers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var o origin
		for range silentAfter {
			timeOut(t, &o, func() {})
		}
		timeOut(t, &o, func() {
			if o.enter(t.Context()) != nil {
				t.Error("a second request joined a hanging probe")
			}
		})
		probe := o.enter(t.Context())
		go func() {
			time.Sleep(probePatience / 2)
			o.record(probe, false)
			o.leave(probe)
		}()
		if !admitsTwoAtOnce(t, &o) {
			t.Error("a request was turned away although the probe was answered")
		}
	})
}

func TestHangingBrowsersDoNotSilenceAServiceThatAnswersOthers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var o origin
		var hanging []*visit
		for range 2 * silentAfter {
			hanging = append(hanging, o.enter(t.Context()))
		}
		time.Sleep(time.Second)
		o.record(o.enter(t.Context()), false)
		for _, v := range hanging {
			o.record(v, true)
		}
		if !admitsTwoAtOnce(t, &o) {
			t.Error("a request was turned away")
		}
	})
}

func TestATokenIsReplacedBeforeItExpires(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var o origin
		o.authorization("first")
		time.Sleep(time.Hour)
		if token := o.authorization("second"); token != "first" {
			t.Errorf("after an hour the token is the %s", token)
		}
		time.Sleep(10 * time.Hour)
		if token := o.authorization("third"); token != "third" {
			t.Errorf("after eleven hours the token is the %s", token)
		}
	})
}
