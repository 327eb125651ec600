package drain

import (
	"slices"

	"notifyctl/store/queue"
)

// scope is which of a channel's work one of its providers takes. Mail in doubt stays with the
// provider that may have it.
type scope struct {
	provider  queue.Provider
	hasBackup bool
	// main is set for a backup: the health of the provider that it stands in for.
	main *health
}

// assignment is the part of an outlook that is in scope. Its heads are its own to change.
type assignment struct {
	heads   []queue.Head
	doubts  []queue.Doubt
	replays bool
}

func (s scope) narrow(view *outlook) assignment {
	work := assignment{
		heads:   slices.Clone(view.Heads),
		replays: slices.ContainsFunc(s.replayers(), func(name string) bool { return slices.Contains(view.Replays, name) }),
	}
	switch {
	case s.hasBackup:
		work.doubts = []queue.Doubt{queue.NoDoubt, queue.MainDoubt}
	case !s.provider.IsBackup:
		work.doubts = []queue.Doubt{queue.NoDoubt, queue.MainDoubt, queue.BackupDoubt}
	case s.main.certainlyDown():
		work.doubts = []queue.Doubt{queue.NoDoubt, queue.BackupDoubt}
	case view.backupDoubts:
		work.doubts = []queue.Doubt{queue.BackupDoubt}
	default:
		work.heads = nil
	}
	if s.provider.IsBackup {
		work.heads = slices.DeleteFunc(work.heads, func(head queue.Head) bool { return head.Lane.IsBatch() })
	}
	return work
}

// replayers are the providers whose open attempts this one settles. Those of a backup that is no
// longer set up fall to the main provider.
func (s scope) replayers() []string {
	if s.hasBackup || s.provider.IsBackup {
		return []string{s.provider.Name()}
	}
	return []string{s.provider.Name(), queue.Provider{Channel: s.provider.Channel, IsBackup: true}.Name()}
}
