package drain

import (
	"slices"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

// scope is the part of a channel's work that one of its providers takes.
type scope struct {
	// serves says which lanes it sends.
	serves func(queue.LaneID) bool
	// standsInFor is nil for a provider that is always in use. Otherwise it takes new mail only while that one is certainly down.
	standsInFor *blame.Judge
	// doubts is the mail in doubt that it sends again. Such mail stays with the provider that may have it.
	doubts []queue.Doubt
	// replays names the providers whose open attempts it settles.
	replays []string
}

func allLanes(queue.LaneID) bool               { return true }
func notificationLanes(lane queue.LaneID) bool { return !lane.IsBatch() }

// assignment is the part of an outlook that is in scope. Its heads are a copy, which the claimer may change.
type assignment struct {
	heads   []queue.Head
	doubts  []queue.Doubt
	replays bool
}

func (a assignment) hasWork() bool { return len(a.heads) > 0 || a.replays }

func (s scope) narrow(view *outlook) assignment {
	work := assignment{doubts: s.doubts}
	work.replays = slices.ContainsFunc(s.replays, func(name string) bool { return slices.Contains(view.Replays, name) })
	takesNewMail := s.standsInFor == nil || s.standsInFor.IsCertainlyDown()
	if takesNewMail {
		work.doubts = append([]queue.Doubt{queue.NoDoubt}, s.doubts...)
	}
	if takesNewMail || view.backupDoubts {
		work.heads = slices.DeleteFunc(slices.Clone(view.Heads), func(head queue.Head) bool { return !s.serves(head.Lane) })
	}
	return work
}
