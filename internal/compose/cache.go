package compose

import (
	"context"
	"maps"
	"sync"

	"notifyctl/internal/message"
	"notifyctl/internal/render"
	"notifyctl/store/queue"
)

const (
	maxCachedBytes, maxCachedTenants = 16 << 20, 50_000
	// With more than manyEntries, the cache is held to a smaller size. So many batches are sent a few at a time,
	// and keeping them all would only make work for the garbage collector.
	manyEntries, maxBytesOfMany = 48, 6 << 20
)

// cacheKey names a batch or a kind's template.
type cacheKey struct {
	batch    queue.LaneID
	template queue.TemplateID
}

// compiled is content that is compiled once for all of its recipients.
type compiled struct {
	fields      []string
	template    *render.Template
	attachments []message.Attachment
	// call is set for a batch from notify.broadcast.
	call *message.Content
	// fault is why it cannot be rendered.
	fault error
	// counted is the size that the cache last counted for it. A template grows as recipients take new branches.
	counted int
}

// cache keeps what many claims refer to: each tenant's identity and each template.
type cache struct {
	db              *queue.Queue
	withAttachments bool

	mu         sync.Mutex
	identities map[queue.TenantID]queue.Identity
	// batchAddresses has each batch's from_address, which the drain needs before, and apart from, its content.
	batchAddresses map[queue.LaneID]string
	compiled       map[cacheKey]*compiled
	bytes          int
}

func newCache(db *queue.Queue, withAttachments bool) *cache {
	return &cache{db: db, withAttachments: withAttachments,
		identities: map[queue.TenantID]queue.Identity{}, batchAddresses: map[queue.LaneID]string{}, compiled: map[cacheKey]*compiled{}}
}

func (c *cache) identity(ctx context.Context, tenant queue.TenantID) (queue.Identity, error) {
	c.mu.Lock()
	identity, cached := c.identities[tenant]
	c.mu.Unlock()
	if cached {
		return identity, nil
	}
	loaded, err := c.fetchIdentities(ctx, []queue.TenantID{tenant})
	if len(loaded) == 0 {
		return queue.Identity{ID: tenant}, err
	}
	return loaded[0], nil
}

func (c *cache) loadIdentities(ctx context.Context, claims []*queue.Claim) error {
	var missing []queue.TenantID
	c.mu.Lock()
	for i, claim := range claims {
		if _, cached := c.identities[claim.Tenant]; !cached && (i == 0 || claim.Tenant != claims[i-1].Tenant) {
			missing = append(missing, claim.Tenant)
		}
	}
	c.mu.Unlock()
	if len(missing) == 0 {
		return nil
	}
	_, err := c.fetchIdentities(ctx, missing)
	return err
}

func (c *cache) fetchIdentities(ctx context.Context, tenants []queue.TenantID) ([]queue.Identity, error) {
	loaded, err := c.db.Identities(ctx, tenants)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.identities) > maxCachedTenants {
		clear(c.identities)
	}
	for _, identity := range loaded {
		c.identities[identity.ID] = identity
	}
	return loaded, err
}

func (c *cache) batchAddress(ctx context.Context, batch queue.LaneID) (string, error) {
	c.mu.Lock()
	address, cached := c.batchAddresses[batch]
	c.mu.Unlock()
	if cached {
		return address, nil
	}
	loaded, err := c.db.BatchAddresses(ctx, []queue.LaneID{batch})
	return loaded[batch], err
}

func (c *cache) loadBatchAddresses(ctx context.Context, claims []*queue.Claim) error {
	var missing []queue.LaneID
	c.mu.Lock()
	if len(c.batchAddresses) > maxCachedTenants {
		clear(c.batchAddresses)
	}
	for i, claim := range claims {
		if _, cached := c.batchAddresses[claim.Lane]; !cached && claim.Lane.IsBatch() && (i == 0 || claim.Lane != claims[i-1].Lane) {
			missing = append(missing, claim.Lane)
		}
	}
	c.mu.Unlock()
	if len(missing) == 0 {
		return nil
	}
	loaded, err := c.db.BatchAddresses(ctx, missing)
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.batchAddresses, loaded)
	return err
}

func (c *cache) batch(ctx context.Context, id queue.LaneID) (*compiled, error) {
	return c.get(cacheKey{batch: id}, func() (*compiled, error) {
		spec, err := c.db.StartBatch(ctx, id)
		if err != nil {
			return nil, err
		}
		template, err := spec.Template()
		batch := newCompiled(template, err, spec.Fields)
		batch.call = spec.Call
		if len(spec.Attachments) > 0 && c.withAttachments {
			batch.attachments, err = c.db.BatchAttachments(ctx, int64(id))
			return batch, err
		}
		return batch, nil
	})
}

func (c *cache) template(ctx context.Context, id queue.TemplateID) (*compiled, error) {
	return c.get(cacheKey{template: id}, func() (*compiled, error) {
		stored, err := c.db.Template(ctx, id)
		if err != nil {
			return nil, err
		}
		template, err := render.Compile(stored.Source)
		return newCompiled(template, err, stored.Fields), nil
	})
}

func newCompiled(template *render.Template, err error, fields []string) *compiled {
	if err != nil {
		return &compiled{fault: Fault{err}}
	}
	return &compiled{template: template, fields: fields}
}

func (c *cache) get(key cacheKey, load func() (*compiled, error)) (entry *compiled, err error) {
	c.mu.Lock()
	entry = c.compiled[key]
	c.mu.Unlock()
	if entry == nil {
		if entry, err = load(); err != nil {
			return nil, err
		}
	}
	c.keep(key, entry)
	return entry, entry.fault
}

func (c *compiled) size() (size int) {
	if c.fault == nil {
		size = c.template.Size()
	}
	for _, file := range c.attachments {
		size += len(file.Content)
	}
	return size
}

// keep makes room by dropping entries at random. Tenants take turns, so dropping the least
// recently used would always drop the next that is needed.
func (c *cache) keep(key cacheKey, entry *compiled) {
	size := entry.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.compiled[key]; earlier != nil {
		c.bytes -= earlier.counted
	}
	c.compiled[key], entry.counted = entry, size
	c.bytes += size
	if !c.isOverfull() {
		return
	}
	for other, dropped := range c.compiled {
		if other != key && c.isOverfull() {
			c.bytes -= dropped.counted
			delete(c.compiled, other)
		}
	}
}

func (c *cache) isOverfull() bool {
	return c.bytes > maxCachedBytes || c.bytes > maxBytesOfMany && len(c.compiled) > manyEntries
}
