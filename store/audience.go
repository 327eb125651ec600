package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store/internal/pg"
)

const sampleSize = 5

// Person is one of a preview's sample.
type Person struct {
	ID    string `json:"id"`
	Email string `json:"email"`
	Name  string `json:"name"`
}

// Preview is who a batch would reach.
type Preview struct {
	Target           int64 `json:"target"`
	Deliverable      int64 `json:"deliverable"`
	NoAddress        int64 `json:"no_address"`
	DuplicateAddress int64 `json:"duplicate_address"`
	Suppressed       int64 `json:"suppressed"`
	Unsubscribed     int64 `json:"unsubscribed"`
	Overlap          int64 `json:"overlap"`
	// Incomparable counts those left out because `where` met a value that is not the number or date it needed.
	Incomparable int64 `json:"incomparable"`
	// Uncertain counts those whom rest_of leaves out, because the cancelled batch may have reached them.
	Uncertain   int64  `json:"uncertain"`
	Fingerprint string `json:"fingerprint"`
	// MissingFields counts the deliverable contacts who lack each field.
	MissingFields map[string]int64 `json:"missing_fields"`
	Optional      bool             `json:"optional"`
	Sample        []Person         `json:"sample"`
}

// audienceSlice is a row of notify._preview and notify._queue_batch.
type audienceSlice struct {
	Verdict         string
	Lacking         []string
	People, Overlap int64
	HashSum         string
	Person
	Optional bool
}

// Preview counts an audience. It writes nothing.
func (s *Store) Preview(ctx context.Context, spec message.Spec) (Preview, error) {
	parts, err := pg.All[audienceSlice](ctx, s.pool, `select * from notify._preview($1)`, spec.Canonical())
	if err != nil {
		return Preview{}, err
	}
	preview := summarize(spec, parts)
	if preview.Uncertain, err = s.Uncertain(ctx, spec.RestOf); err != nil {
		return preview, err
	}
	return preview, checkFields(ctx, s.pool, spec, preview)
}

// Uncertain counts the people whom a batch may or may not have reached. It is 0 for no batch.
func (s *Store) Uncertain(ctx context.Context, batch int64) (int64, error) {
	if batch == 0 {
		return 0, nil
	}
	return pg.Value[int64](ctx, s.pool, `select notify._uncertain_recipients($1)`, batch)
}

func summarize(spec message.Spec, parts []audienceSlice) Preview {
	p := Preview{MissingFields: map[string]int64{}, Sample: []Person{}}
	counts := map[string]*int64{
		"deliverable": &p.Deliverable, "no_address": &p.NoAddress, "duplicate_address": &p.DuplicateAddress,
		"suppressed": &p.Suppressed, "unsubscribed": &p.Unsubscribed,
	}
	recipients := new(big.Int)
	for _, part := range parts {
		p.Optional = part.Optional
		if part.Verdict == "incomparable" {
			p.Incomparable += part.People
			continue
		}
		p.Target += part.People
		p.Overlap += part.Overlap
		// Any other reason not to mail someone counts as a suppression.
		*cmp.Or(counts[part.Verdict], &p.Suppressed) += part.People
		if part.Verdict != "deliverable" {
			continue
		}
		hashSum, _ := new(big.Int).SetString(part.HashSum, 10)
		recipients.Add(recipients, hashSum)
		for _, field := range part.Lacking {
			p.MissingFields[field] += part.People
		}
		if part.People > 0 && len(p.Sample) < sampleSize {
			p.Sample = append(p.Sample, part.Person)
		}
	}
	// The count is in clear, so that a refusal can say how it moved.
	sum := sha256.Sum256(recipients.Append(spec.Hash(), 10))
	p.Fingerprint = fmt.Sprintf("%d-%x", p.Deliverable, sum[:8])
	return p
}

// checkFields refuses a field that no contact has, as a typo. One that a cancelled batch used is
// none, since that batch may have gone to other tenants.
func checkFields(ctx context.Context, db pg.Database, spec message.Spec, p Preview) error {
	// A template with dates uses the time zone, whether anyone has one or not.
	spelledRight := []string{"name", render.TimeZoneField}
	if spec.RestOf != 0 {
		cancelled, err := batchSpec(ctx, db, spec.RestOf)
		if err != nil {
			return err
		}
		spelledRight = append(spelledRight, cancelled.Fields...)
	}
	for _, field := range spec.Fields {
		if p.Deliverable == 0 || p.MissingFields[field] < p.Deliverable || slices.Contains(spelledRight, field) {
			continue
		}
		known, err := hasAttribute(ctx, db, spec, field)
		if err != nil {
			return err
		}
		if !known {
			return problem.Input.Errorf("no recipient has the field %q, nor has any other contact", field).
				Then("check its spelling against `notifyctl contact list --json`")
		}
	}
	return nil
}

// Addressee is one contact of an audience, under the heading that preview counts them.
type Addressee struct {
	Contact string  `json:"contact"`
	Address *string `json:"address"`
	Verdict string  `json:"status"`
}

// Addressees lists an audience by address. It writes nothing.
func (s *Store) Addressees(ctx context.Context, spec message.Spec) iter.Seq2[Addressee, error] {
	return pg.Stream[Addressee](ctx, s.pool, `select * from notify._preview_list($1)`, spec.Canonical())
}

// TenantOf returns the tenant of one of a preview's sample, who in a batch to all tenants may be anyone's.
func (s *Store) TenantOf(ctx context.Context, spec message.Spec, person Person) (string, error) {
	return pg.Value[string](ctx, s.pool, `
		select case when t.shared then $1 else t.name end from notify.tenant t join notify.contact c on c.tenant_id = t.id and c.id = $2
		where coalesce(c.email, '') = $3 order by t.name <> $1, c.ref limit 1`, spec.Tenant, person.ID, person.Email)
}

// CountRange bounds a count, both ends included.
type CountRange struct{ Min, Max int64 }

// Expectation is what an audience must be like. The zero value accepts any.
type Expectation struct {
	Fingerprint string
	Count       *CountRange
}

// Check refuses an audience that is not as expected.
func (e Expectation) Check(p Preview) error {
	const hint = "look at `notifyctl batch preview` again"
	if e.Count != nil && (p.Deliverable < e.Count.Min || p.Deliverable > e.Count.Max) {
		wanted := strconv.FormatInt(e.Count.Min, 10)
		if e.Count.Max != e.Count.Min {
			wanted += ".." + strconv.FormatInt(e.Count.Max, 10)
		}
		return problem.Refusal.Errorf("expected %s deliverable, found %d", wanted, p.Deliverable).Then(hint)
	}
	if e.Fingerprint == "" || e.Fingerprint == p.Fingerprint {
		return nil
	}
	count, _, _ := strings.Cut(e.Fingerprint, "-")
	before, err := strconv.ParseInt(count, 10, 64)
	switch {
	case err != nil:
		return problem.Refusal.Errorf("the fingerprint is %s, not %q (%d deliverable)", p.Fingerprint, e.Fingerprint, p.Deliverable).
			Then(hint)
	case before == p.Deliverable:
		return problem.Refusal.Errorf("the batch drifted: still %d deliverable, but the people, their addresses or the text differ",
			before).Then(hint)
	default:
		return problem.Refusal.Errorf("the audience drifted: deliverable went from %d to %d", before, p.Deliverable).Then(hint)
	}
}
