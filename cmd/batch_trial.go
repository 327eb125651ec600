package cmd

import (
	"context"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store"
)

// unrenderable counts the recipients whose mail cannot be rendered, and names the first.
type unrenderable struct {
	Count   int    `json:"count"`
	Contact string `json:"contact"`
	Reason  string `json:"reason"`
}

// tryRecipients renders each mail that a recipient's values could make fail. It returns nil if none does.
func tryRecipients(ctx context.Context, db *store.Store, spec message.Spec) (failed *unrenderable, err error) {
	if spec.Body == "" {
		return nil, nil
	}
	template, err := render.Compile(spec.Source())
	if err != nil {
		return nil, problem.Input.Errorf("%w", err)
	}
	for recipient, err := range db.ValuesAtRisk(ctx, spec, template.SafeValueBytes(spec.Fields)) {
		if err != nil {
			return nil, err
		}
		_, err := template.Mail(render.Values{Fields: spec.Fields, FieldValues: recipient.Values, Locale: recipient.Locale}, trialFrame)
		if err == nil {
			continue
		}
		if failed == nil {
			failed = &unrenderable{Contact: recipient.Contact, Reason: err.Error()}
		}
		failed.Count++
	}
	return failed, nil
}

func (u *unrenderable) refusal() error {
	if u == nil {
		return nil
	}
	return problem.Input.Errorf("the mail of %s cannot be rendered, first that of contact %q: %s",
		counted(u.Count, "recipient"), u.Contact, u.Reason)
}
