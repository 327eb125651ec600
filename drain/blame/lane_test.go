package blame

import (
	"testing"
	"testing/synctest"
)

func TestALaneThatSpoiledARequestIsSetApartUntilOneOfItsMailsIsAccepted(t *testing.T) {
	for script, wantApart := range map[string]bool{"a?": true, "a? b+ a?": true, "a? a+": false, "a+ a?": false, "ax": false, "a? bu": false} {
		synctest.Test(t, func(t *testing.T) {
			tr := newTrial()
			tr.ObserveShared(&Try{Deliveries: []Delivery{deliveryOf('a'), deliveryOf('b')}, Result: results['?']})
			tr.play(script)
			if tr.IsHeld(Source{Lane: deliveryOf('a').Lane}) != wantApart || tr.IsHeld(Source{Lane: deliveryOf('b').Lane}) {
				t.Errorf("after %s, want the first lane alone apart: %t", script, wantApart)
			}
		})
	}
}
