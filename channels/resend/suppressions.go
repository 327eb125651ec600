package resend

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"notifyctl/channels"
)

// Suppressed is an address that Resend no longer sends to.
type Suppressed struct {
	Address string
	// Event is bounced, complained, or suppressed for any other cause.
	Event string
	// ProviderID is that of the mail that caused it, or empty.
	ProviderID string
}

// SuppressionPage is part of Resend's list, or else its wish that we ask again later.
type SuppressionPage struct {
	Entries []Suppressed
	// Next is what to ask for after this page. It is empty at the end.
	Next           string
	RetryAfter     time.Duration
	AdvertisedRate float64
}

var eventOfOrigin = map[string]string{"bounce": "bounced", "bounced": "bounced", "complaint": "complained", "complained": "complained"}

// Suppressions makes one request, for the entries after a page's Next. The SDK has no method for it.
func (s *Sender) Suppressions(ctx context.Context, after string) (SuppressionPage, error) {
	var listed struct {
		HasMore bool `json:"has_more"`
		Data    []struct {
			ID       string `json:"id"`
			Email    string `json:"email"`
			Origin   string `json:"origin"`
			SourceID string `json:"source_id"`
		} `json:"data"`
	}
	query := url.Values{"limit": {"100"}}
	if after != "" {
		query.Set("after", after)
	}
	result, err := s.look(ctx, func(ctx context.Context) error {
		request, err := s.api.NewRequest(ctx, http.MethodGet, "suppressions?"+query.Encode(), nil)
		if err == nil {
			_, err = s.api.Perform(request, &listed) //nolint:bodyclose // Perform closes it.
		}
		return err
	})
	page := SuppressionPage{AdvertisedRate: result.AdvertisedRate}
	if err != nil {
		return page, err
	}
	if result.Outcome == channels.Throttled {
		page.RetryAfter = max(result.RetryAfter, time.Second)
	}
	for _, entry := range listed.Data {
		page.Entries = append(page.Entries, Suppressed{entry.Email, cmp.Or(eventOfOrigin[entry.Origin], "suppressed"), entry.SourceID})
		if listed.HasMore {
			page.Next = entry.ID
		}
	}
	return page, nil
}
