package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"

	"github.com/jackc/pgx/v5"
)

// Obstacle is what the check before sending found in a delivery's way. The zero value is none.
type Obstacle struct {
	Reason string
	// Next is a final status, or Pending. A pending one that is Postponed goes back to be promoted.
	Next      Status
	Postponed bool
}

// newObstacle takes what notify._consequence makes of a reason.
func newObstacle(reason, consequence string) Obstacle {
	if consequence == "stay" || consequence == "promote_again" {
		return Obstacle{Reason: reason, Next: Pending, Postponed: consequence == "promote_again"}
	}
	return Obstacle{Reason: reason, Next: Status(consequence)}
}

// Claim is a delivery that a run holds.
type Claim struct {
	Tenant TenantID
	Lane   LaneID
	// Paged is set for one that came straight from its batch's pages.
	Paged bool
	Position
	// FirstDueAt is when it was due for its first try.
	CreatedAt, FirstDueAt time.Time
	// Attempts counts the tries that were charged, and Tries the unsuccessful ones, of which the last was SinceTry ago.
	Attempts, Tries int
	SinceTry        time.Duration

	Optional, MaybeDuplicate bool
	// Prompt is set when it is urgent, or part of a chain that waits for it.
	Prompt  bool
	Address string
	// ContactRef is 0 for a bare address.
	ContactRef int64
	// Kind may be empty. Contact is set for the channels that carry alerts. Locale is the contact's.
	Kind, Contact, Locale string
	// ContactTenant is set beside Contact if that is another tenant's, as in a batch to all tenants.
	ContactTenant string
	// TTL is how long the message is worth delivering: until it expires, and a day at most.
	TTL      time.Duration
	Obstacle Obstacle
	Carried

	subscriptionID int64
	subscription   secrets.Secret
	digest         *digest
}

// Carried is what a delivery or a digest's item says, as it is stored.
type Carried struct {
	// NotificationID is 0 for a batch's delivery.
	NotificationID int64
	// Template is 0 unless the notification is made from its kind's.
	Template TemplateID
	// Bytes is the size of its content or its field values.
	Bytes int

	fieldValues   []string
	contentFormat int16
	content       secrets.Secret
}

// Doubt says which mailer may have sent a delivery already.
type Doubt string

// Mail in doubt stays with the mailer that may have it.
const (
	NoDoubt     Doubt = "none"
	MainDoubt   Doubt = "main"
	BackupDoubt Doubt = "backup"
)

// Quota asks for some of one tenant's work, from its lanes in order.
type Quota struct {
	Rows  int
	Lanes []Head
}

// Wanted is what all of one call's quotas have in common.
type Wanted struct {
	Channel Channel
	Urgent  bool
	Doubts  []Doubt
	// InlineBytes is the largest content that comes with its claim.
	InlineBytes int
}

// Take claims deliveries, in no particular order. Claims made before an error are returned with it.
// unrouted counts the batch recipients whom it left to be promoted.
func (r *Run) Take(ctx context.Context, want Wanted, quotas []Quota) (claims []Claim, unrouted int, err error) {
	lacking := make(map[TenantID]int, len(quotas))
	rows := 0
	for _, quota := range quotas {
		lacking[quota.Lanes[0].Tenant] = quota.Rows
		rows += quota.Rows
	}
	claims, err = r.takeFromQueue(ctx, want, quotas, make([]Claim, 0, rows))
	for i := range claims {
		lacking[claims[i].Tenant]--
	}

	if err == nil {
		claims, unrouted, err = r.takeFromPages(ctx, want, quotas, lacking, claims)
	}
	if err == nil {
		err = r.useDailyQuotas(ctx, quotas, claims)
	}
	return claims, unrouted, err
}

func (r *Run) takeFromQueue(ctx context.Context, want Wanted, quotas []Quota, claims []Claim) ([]Claim, error) {
	var sizes, firsts, lasts []int32
	var lanes, ids []int64
	var dueAts []time.Time
	for _, quota := range quotas {
		first := len(lanes) + 1
		for _, head := range quota.Lanes {
			if !head.Paged {
				lanes, dueAts, ids = append(lanes, int64(head.Lane)), append(dueAts, head.DueAt), append(ids, head.ID)
			}
		}
		sizes, firsts, lasts = append(sizes, int32(quota.Rows)), append(firsts, int32(first)), append(lasts, int32(len(lanes)))
	}
	if len(lanes) == 0 {
		return claims, nil
	}
	ready := selection{
		`notify._next_ready($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		[]any{want.Channel, want.Urgent, want.Doubts, sizes, firsts, lasts, lanes, dueAts, ids},
	}
	return r.claim(ctx, ready, want.InlineBytes, claims)
}

// claim appends the claims of the deliveries that a selection finds.
func (r *Run) claim(ctx context.Context, found selection, inlineBytes int, claims []Claim) ([]Claim, error) {
	err := r.apply(ctx, found, func(ids selection) error {
		n := len(ids.args)
		query := fmt.Sprintf(`select * from notify._claim($%d, %s, $%d)`, n+1, ids.sql, n+2)
		rows, _ := r.pool.Query(ctx, query, append(slices.Clip(ids.args), r.ID, inlineBytes)...)
		read, err := r.readClaims(rows, claims)
		if err == nil {
			claims = read
		}
		return err
	}, Failed)
	return claims, err
}

// readClaims appends the rows of notify._claim. One with a value that cannot be decoded gets an obstacle that fails it.
func (r *Run) readClaims(rows pgx.Rows, claims []Claim) ([]Claim, error) {
	defer rows.Close()
	var c Claim
	var secondsSinceTry float64
	var secondsToLive int32
	var obstacle, consequence string
	// Plain pointer types keep the driver off its reflective path, which matters once for every mail.
	columns := []any{
		&c.ID, (*int32)(&c.Tenant), (*int64)(&c.Lane), &c.DueAt, &c.CreatedAt, &c.FirstDueAt, &c.Attempts, &c.Tries, &secondsSinceTry,
		&c.Optional, &c.MaybeDuplicate, &c.Prompt, &c.Address, &secondsToLive, &c.Kind, &c.Contact, &c.ContactTenant, &c.Locale,
		&c.NotificationID, &obstacle, &consequence,
		&c.Bytes, &c.fieldValues, (*int32)(&c.Template), &c.contentFormat, &c.content.Bytes, &c.content.KeyID,
		&c.subscriptionID, &c.subscription.Bytes, &c.subscription.KeyID, &c.ContactRef,
	}
	decoder := pg.NewDecoder(rows, columns)
	for rows.Next() {
		err := decoder.Decode()
		c.SinceTry = time.Duration(secondsSinceTry * float64(time.Second))
		c.TTL = time.Duration(secondsToLive) * time.Second
		c.Obstacle = newObstacle(obstacle, consequence)
		if err != nil {
			c.Obstacle = Obstacle{Reason: "this delivery's data cannot be read: " + err.Error(), Next: Failed}
			r.log.Warn("ended a delivery whose data cannot be read", "delivery", c.ID)
		}
		claims = append(claims, c)
	}
	return claims, pg.Translate(rows.Err())
}

// Recheck returns those of the claims that may no longer be sent.
func (r *Run) Recheck(ctx context.Context, ids []int64) ([]int64, error) {
	return pg.Value[[]int64](ctx, r.pool, `select notify._recheck($1, $2)`, r.ID, ids)
}
