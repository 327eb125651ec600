package blame

import "time"

// lane is how the provider has treated one lane in this run.
type lane struct {
	accepted, refused int
	firstRefusal      time.Time
	// inStreak counts its refusals in the streak whose number is streak.
	streak, inStreak int
	// isSuspected is set once it has been in a shared request that was refused, before any of its mail was accepted.
	isSuspected bool
}

func (l *lane) noteRefusal(streak int, began time.Time) {
	if l.firstRefusal.IsZero() {
		l.firstRefusal = began
	}
	if l.streak != streak {
		l.streak, l.inStreak = streak, 0
	}
	l.inStreak++
}

// oddsAgainstRefusal follow from the lane's record, by Laplace's rule of succession. They are even for a new lane.
func (l *lane) oddsAgainstRefusal() float64 {
	return float64(l.accepted+l.refused+2) / float64(l.refused+1)
}

// lanes is the record of all lanes.
type lanes struct {
	all map[Lane]*lane
	// apart are the lanes whose mail seems to spoil any request that it shares. It goes alone until one is accepted.
	apart map[Lane]bool
	// version counts the changes to apart.
	version int
}

func newLanes() lanes { return lanes{all: map[Lane]*lane{}, apart: map[Lane]bool{}} }

func (ls *lanes) of(key Lane) *lane {
	l := ls.all[key]
	if l == nil {
		l = &lane{}
		ls.all[key] = l
	}
	return l
}

func (ls *lanes) accept(key Lane) {
	ls.of(key).accepted++
	if ls.apart[key] {
		delete(ls.apart, key)
		ls.version++
	}
}

// refusedAlone sets a suspected lane apart, now that one of its mails was refused in a request of its own.
func (ls *lanes) refusedAlone(key Lane) {
	if l := ls.of(key); l.isSuspected && l.accepted == 0 && !ls.apart[key] {
		ls.apart[key] = true
		ls.version++
	}
}

// acquit ends all setting apart, for when the refusals turn out to be an outage.
func (ls *lanes) acquit() {
	if len(ls.apart) > 0 {
		clear(ls.apart)
		ls.version++
	}
}

// search says how to find the culprit of a refused request, and suspects the lanes that have had nothing accepted.
func (ls *lanes) search(deliveries []Delivery) Search {
	hasSeveral, hasUnproven := false, false
	for _, d := range deliveries {
		if ls.apart[d.Lane] {
			return Found
		}
		hasSeveral = hasSeveral || d.Lane != deliveries[0].Lane
		hasUnproven = hasUnproven || ls.of(d.Lane).accepted == 0
	}
	if !hasSeveral || !hasUnproven {
		return ByHalves
	}
	for _, d := range deliveries {
		ls.of(d.Lane).isSuspected = true
	}
	return ByLanes
}
