package resend

import (
	"fmt"

	"notifyctl/channels"
)

// answer is the body of a 2xx, from either endpoint.
type answer struct {
	ID   string `json:"id"`
	Data []struct {
		ID string `json:"id"`
	} `json:"data"`
	// Errors come only in permissive mode.
	Errors []struct {
		Index   *int   `json:"index"`
		Message string `json:"message"`
	} `json:"errors"`
}

// result trusts a 2xx only if it accounts for every mail: the SDK takes `200 {}` for success.
func (a answer) result(mails int) channels.Result {
	if each, ok := a.each(mails); ok {
		return channels.Result{Outcome: channels.Accepted, Each: each}
	}
	result := channels.Result{Outcome: channels.Unknown, Reason: fmt.Sprintf("Resend's answer does not account for all %d mails", mails)}
	if len(a.Errors) > 0 {
		// This is Resend's own answer and no gateway's, so a replay is likely to get it again.
		result.Replay = channels.ReplayMayBeCached
	}
	return result
}

func (a answer) each(mails int) (each []channels.Result, ok bool) {
	each = make([]channels.Result, mails)
	for _, refused := range a.Errors {
		i := refused.Index
		if i == nil || *i < 0 || *i >= mails || each[*i].Outcome != channels.Unknown {
			return nil, false
		}
		each[*i] = refusal{Message: refused.Message}.ofOneMail()
		each[*i].Reason = "Resend: " + refused.Message
	}
	ids := a.ids()
	// Resend lists either an id for each accepted mail, or an id for every mail, the refused ones included.
	idForAll := len(ids) == mails
	if !idForAll && len(ids) != mails-len(a.Errors) {
		return nil, false
	}
	for i := range each {
		went := each[i].Outcome == channels.Unknown
		if went && ids[0] == "" {
			return nil, false
		}
		if went {
			each[i] = channels.Result{Outcome: channels.Accepted, ProviderID: ids[0]}
		}
		if went || idForAll {
			ids = ids[1:]
		}
	}
	return each, true
}

func (a answer) ids() []string {
	if a.ID != "" && a.Data == nil {
		return []string{channels.Scrub(a.ID)}
	}
	ids := make([]string, len(a.Data))
	for i, sent := range a.Data {
		ids[i] = channels.Scrub(sent.ID)
	}
	return ids
}
