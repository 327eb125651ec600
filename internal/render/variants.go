package render

import (
	"sync"
	"sync/atomic"
)

// maxCachedBytes holds some 1,300 variants of a 2 KB body.
const maxCachedBytes = 8 << 20

// variantCache keeps the variants that a template's recipients have needed.
type variantCache struct {
	mutex sync.RWMutex
	kept  map[variantKey]*variant
	bytes atomic.Int64
}

type variantKey struct {
	body  *body
	shape string
}

func newVariantCache() *variantCache { return &variantCache{kept: map[variantKey]*variant{}} }

func (c *variantCache) get(b *body, shape []byte) *variant {
	c.mutex.RLock()
	v := c.kept[variantKey{b, string(shape)}]
	c.mutex.RUnlock()
	if v != nil {
		return v
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := variantKey{b, string(shape)}
	if c.kept[key] == nil {
		c.keep(key, b.variantFor(shape))
	}
	return c.kept[key]
}

// keep makes room by dropping variants at random, so that a few too many cost only a few conversions.
func (c *variantCache) keep(key variantKey, v *variant) {
	c.bytes.Add(int64(len(key.shape) + v.size()))
	for other, dropped := range c.kept {
		if c.bytes.Load() <= maxCachedBytes {
			break
		}
		c.bytes.Add(-int64(len(other.shape) + dropped.size()))
		delete(c.kept, other)
	}
	c.kept[key] = v
}
