package push

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// Apple asks that a token be kept for an hour; webpush-go signs it for twelve.
	tokenLifetime = 6 * time.Hour
	// A service counts as silent after this many timeouts without any answer in between.
	silentAfter = 3
	// When a service has answered nothing for this long, the requests that wait for it are withdrawn to free their workers.
	patience = 400 * time.Millisecond
	// The next round of requests waits this long instead, so that a service that is only slow stays busy.
	nextInLinePatience = 3 * time.Second
	// A withdrawn request is tried again after this long.
	comeBackAfter = 2 * time.Second
	// maxOrigins bounds the memory that made-up endpoints can take.
	maxOrigins = 4096
)

// origins remembers each push service that this process has spoken to.
type origins struct {
	// width is how many requests each service gets at once.
	width int

	mu     sync.Mutex
	byHost map[string]*origin
}

func (o *origins) get(host string) *origin {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known := o.byHost[host]; known != nil {
		return known
	}
	if o.byHost == nil || len(o.byHost) >= maxOrigins {
		o.byHost = make(map[string]*origin)
	}
	o.byHost[host] = &origin{width: o.width}
	return o.byHost[host]
}

// origin is one push service. It admits a bounded number of requests, and one at a time once it has
// fallen silent, so that it cannot hold every worker of the drain.
type origin struct {
	width int

	mu         sync.Mutex
	token      string
	tokenSince time.Time
	inFlight   int
	// line has a channel for each waiting request. Closing it admits that request.
	line []chan struct{}
	// quietSince is the last answer, or the first request after a time with none.
	quietSince time.Time
	lastAnswer time.Time
	timeouts   int
}

// authorization returns the token in use, adopting fresh when there is none or it is old.
func (o *origin) authorization(fresh string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.token == "" || time.Since(o.tokenSince) > tokenLifetime {
		o.token, o.tokenSince = fresh, time.Now()
	}
	return o.token
}

// enter reports false if the service keeps the caller waiting without answering anyone, or ctx ends.
// Otherwise the caller must leave.
func (o *origin) enter(ctx context.Context) bool {
	turn := make(chan struct{})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.line = append(o.line, turn)
	o.admit()
	for {
		place := slices.Index(o.line, turn)
		if place < 0 {
			return true
		}
		left := o.patienceAt(place) - time.Since(o.quietSince)
		if left <= 0 || ctx.Err() != nil {
			o.line = slices.Delete(o.line, place, place+1)
			return false
		}
		o.mu.Unlock()
		select {
		case <-turn:
		case <-time.After(left):
		case <-ctx.Done():
		}
		o.mu.Lock()
	}
}

func (o *origin) leave() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inFlight--
	o.admit()
}

// record notes how a request ended. A quick failure counts as an answer, since it holds up nobody.
func (o *origin) record(began time.Time, timedOut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !timedOut {
		o.lastAnswer, o.timeouts = time.Now(), 0
		o.quietSince = o.lastAnswer
	} else if o.lastAnswer.Before(began) {
		o.timeouts++
	}
}

// The methods below need o.mu held.

func (o *origin) capacity() int {
	if o.timeouts >= silentAfter {
		return 1
	}
	return o.width
}

func (o *origin) patienceAt(place int) time.Duration {
	if place < o.capacity() {
		return nextInLinePatience
	}
	return patience
}

func (o *origin) admit() {
	for len(o.line) > 0 && o.inFlight < o.capacity() {
		if o.inFlight == 0 {
			o.quietSince = time.Now()
		}
		o.inFlight++
		close(o.line[0])
		o.line = o.line[1:]
	}
}
