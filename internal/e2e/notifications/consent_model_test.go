package notifications

import "slices"

// The last kind is not listed, and so stands for everything else.
var optionalKinds = []string{"club.comment", "club.news", "club.other"}

// reader is one contact, for as long as they exist. A contact who is removed and added again is another person.
type reader struct {
	home, id, address string
	workspaces        map[string]bool
	declines          []decline
	isRemoved         bool
}

// decline is something that a person has said no to, and that nobody has had the right to undo since.
type decline struct {
	tenant, kind string
	// isTheirs is set once it no longer depends on an address, so that others at that address cannot lift it.
	isTheirs, isPreference bool
}

func (p *reader) decline(tenant string, kinds []string, isTheirs bool) {
	for _, kind := range kinds {
		p.declines = append(p.declines, decline{tenant: tenant, kind: kind, isTheirs: isTheirs})
	}
}

func (p *reader) hasDeclined(sender, kind string) bool {
	return slices.ContainsFunc(p.declines, func(d decline) bool { return d.kind == kind && (d.tenant == sender || d.tenant == p.home) })
}

func (p *reader) moveTo(address string) {
	for i := range p.declines {
		p.declines[i].isTheirs = p.declines[i].isTheirs || address != p.address
	}
	p.address = address
}

// belongsTo reports whether a tenant's batches and listings may reach the person.
func (p *reader) belongsTo(tenant string) bool { return p.home == tenant || p.workspaces[tenant] }

// population is everyone who has a contact.
type population []*reader

// resume notes that a person has turned a kind on. That also lifts what others have declined by the same address.
func (everyone population) resume(by *reader, sender, kind string) {
	for _, p := range everyone {
		p.declines = slices.DeleteFunc(p.declines, func(d decline) bool {
			return d.kind == kind && (d.tenant == sender || d.tenant == by.home) && (p == by || p.address == by.address && !d.isTheirs)
		})
	}
}

// resubscribe notes that an address's opt-outs with a tenant were lifted.
func (everyone population) resubscribe(tenant, address string) {
	for _, p := range everyone {
		p.declines = slices.DeleteFunc(p.declines, func(d decline) bool { return p.address == address && d.tenant == tenant && !d.isPreference })
	}
}

// sentLink is the link in a mail that was sent.
type sentLink struct {
	to                    *reader
	sender, kind, address string
	url, oldToken         string
	// isTraceable is set while the history has the mail.
	isTraceable bool
}

func (l *sentLink) isCurrent() bool { return !l.to.isRemoved && l.to.address == l.address }
