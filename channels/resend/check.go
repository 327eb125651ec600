package resend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/resend/resend-go/v2"

	"notifyctl/channels"
)

const (
	// testDomain is Resend's own, which any team may send from.
	testDomain = "resend.dev"
	// A drain may be using most of the rate while Check runs.
	maxThrottledTries = 3
	maxDomainPages    = 20
)

// Check proves the key and, if the key may list domains, that the sender's is verified.
func (s *Sender) Check(ctx context.Context) (unchecked string, err error) {
	err = s.checkDomain(ctx)
	if errors.Is(err, errSendOnlyKey) {
		return "whether the sender's domain is verified, since the key may only send", nil
	} else if err != nil {
		return "", err
	}
	return "how much of the quota is left", nil
}

func (s *Sender) checkDomain(ctx context.Context) error {
	domain := strings.ToLower(s.from.Address[strings.LastIndexByte(s.from.Address, '@')+1:])
	options := &sdk.ListOptions{Limit: new(100)}
	for range maxDomainPages {
		page, err := s.listDomains(ctx, options)
		if err != nil || domain == "" || domain == testDomain {
			return err
		}
		for _, listed := range page.Data {
			if strings.EqualFold(listed.Name, domain) {
				return checkStatus(domain, listed.Status)
			}
		}
		if !page.HasMore || len(page.Data) == 0 {
			break
		}
		options.After = &page.Data[len(page.Data)-1].Id
	}
	return fmt.Errorf("the sender's domain %s is not in this Resend account; add it at https://resend.com/domains, or change NOTIFY_FROM",
		domain)
}

func checkStatus(domain, status string) error {
	if status == "verified" || status == "partially_verified" {
		return nil
	}
	return fmt.Errorf("the sender's domain %s is not verified at Resend (%s); finish its DNS records at https://resend.com/domains",
		domain, channels.Scrub(status))
}

func (s *Sender) listDomains(ctx context.Context, options *sdk.ListOptions) (page sdk.ListDomainsResponse, err error) {
	for try := 1; ; try++ {
		result, err := s.look(ctx, func(ctx context.Context) (err error) {
			page, err = s.api.Domains.ListWithOptions(ctx, options)
			return err
		})
		if err != nil || result.Outcome == channels.Accepted {
			return page, err
		}
		if try == maxThrottledTries {
			return page, errors.New(result.Reason)
		}
		time.Sleep(time.Second)
	}
}
