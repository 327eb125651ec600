// Package queue is all that a drain may ask of the database: to find, claim and record work, and to tidy up.
package queue

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"notifyctl/store/secrets"
)

// Queue is a drain's way into the database.
type Queue struct {
	pool *pgxpool.Pool
	keys *secrets.Keys
}

// New returns the queue in this database.
func New(pool *pgxpool.Pool, keys *secrets.Keys) *Queue { return &Queue{pool: pool, keys: keys} }

// TenantID is a tenant's number, which also sets its place in the round.
type TenantID int32

// Channel is a way to reach a person.
type Channel string

// The channels that are built in. A kinds file declares others.
const (
	Email Channel = "email"
	Push  Channel = "push"
)

// Status is where a delivery stands.
type Status string

// The statuses of a delivery. The last four are final.
const (
	Deferred  Status = "deferred"
	Pending   Status = "pending"
	Sending   Status = "sending"
	Sent      Status = "sent"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	Cancelled Status = "cancelled"
)

// What a provider may report of a delivery afterwards. Listings take these as statuses too.
const (
	Delivered  Status = "delivered"
	Bounced    Status = "bounced"
	Complained Status = "complained"
)
