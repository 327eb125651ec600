package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"notifyctl/internal/render"
	"notifyctl/store/queue"
)

// replyTo returns the message's own reply address, or else the tenant's. A bad one is not worth losing the mail.
func (s Settings) replyTo(envelope Envelope, rendered string) string {
	if rendered == "" {
		return envelope.Identity.ReplyTo
	}
	address, ok := render.BareAddress(rendered)
	if !ok {
		s.Log.Warn("the reply_to does not come to one bare address, so it is left out", "delivery", envelope.Delivery, "kind", envelope.Kind)
		return envelope.Identity.ReplyTo
	}
	return address
}

// threadID has the installation's domain, since the mails of one thread may come from several addresses.
func (s Settings) threadID(tenant, thread string) string {
	if thread == "" {
		return ""
	}
	return "thread." + shortHash(tenant+"\x00"+thread) + "@" + domainOf(s.From.Address)
}

// listID tells kinds apart, and tenants who share a sender, so that a mailbox provider rates and unsubscribes each on its own.
func listID(tenant queue.TenantID, kind, sender string) string {
	const longestKind = 64
	id := "t" + strconv.Itoa(int(tenant)) + "." + domainOf(sender)
	switch {
	case kind == "":
		return id
	// A List-Id is short, and has no empty label.
	case len(kind) > longestKind || strings.Contains(kind+".", ".."):
		return shortHash(kind) + "." + id
	}
	return kind + "." + id
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func domainOf(address string) string {
	_, domain, _ := strings.Cut(address, "@")
	return domain
}
