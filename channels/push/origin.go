package push

import (
	"context"
	"sync"
	"time"
)

const (
	// Apple asks that a token be kept for an hour; webpush-go signs it for twelve.
	tokenLifetime = 6 * time.Hour
	// silentAfter timeouts, with no answer to anyone meanwhile, mean the service and not one browser.
	silentAfter = 3
	// probePatience is how long others wait for a probe, so that a service that is back loses no tries.
	probePatience = time.Second
	// maxOrigins bounds the memory that made-up endpoints can take.
	maxOrigins = 4096
)

// origins remembers each push service that this process has spoken to.
type origins struct {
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
	o.byHost[host] = new(origin)
	return o.byHost[host]
}

// origin is one push service. Once it has fallen silent it gets one request at a
// time, and the rest fail at once, so that it cannot hold every slot of the drain.
type origin struct {
	mu         sync.Mutex
	token      string
	tokenSince time.Time
	lastAnswer time.Time
	timeouts   int
	probe      *visit
}

// visit is one admitted request.
type visit struct {
	began time.Time
	// over is closed when a probe ends, and nil for other visits.
	over chan struct{}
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

// enter returns nil if the service is silent or ctx has ended. Otherwise the caller must leave.
func (o *origin) enter(ctx context.Context) *visit {
	for {
		own, probe := o.admit()
		if own != nil {
			return own
		}
		select {
		case <-probe.over:
		case <-time.After(probePatience - time.Since(probe.began)):
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// admit returns either the caller's visit, or the probe that is in its way.
func (o *origin) admit() (own, probe *visit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.timeouts < silentAfter:
		return &visit{began: time.Now()}, nil
	case o.probe == nil:
		o.probe = &visit{began: time.Now(), over: make(chan struct{})}
		return o.probe, nil
	}
	return nil, o.probe
}

func (o *origin) leave(v *visit) {
	if v.over == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.probe = nil
	close(v.over)
}

// record notes how a request ended. A quick failure counts as an answer, since it holds up nobody.
func (o *origin) record(v *visit, timedOut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !timedOut {
		o.lastAnswer, o.timeouts = time.Now(), 0
	} else if o.lastAnswer.Before(v.began) {
		o.timeouts++
	}
}
