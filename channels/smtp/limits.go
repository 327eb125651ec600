package smtp

import "time"

// Relays limit the number of connections and the mails on each, and say so in any words and at any step.
// So after an unclear refusal the mail tries another connection. If it is accepted there, a limit was the cause.
const (
	// A mail tries at most mostRetries other connections, and at most vagueRetries in a row after replies that name no limit.
	mostRetries  = 12
	vagueRetries = 2
	// After retries that did not help, none are made for retryRest, so that a few refused mails cannot keep the pool dialling.
	retryRest = 5 * time.Second
	// A connection is replaced after staleAfter unclear refusals in a row.
	staleAfter = 3
	// eximMails is how many mails of a connection a stock Exim delivers at once. The rest wait for its next queue run.
	eximMails = 10
)

// remedy is what a mail does about a failure.
type remedy int

const (
	// report hands the failure to the caller.
	report remedy = iota
	// redial tries a new connection in place of one that may have had enough.
	redial
	// makeRoom closes a connection that may be one too many, and waits for another.
	makeRoom
)

// trial is one mail's search for a connection that takes it.
type trial struct {
	retries, vagueInRow int
	// code is that of the last refusal that led to a retry. plain is set if that refusal named a limit.
	code  int
	plain bool
}

// evidence is what earlier trials have shown.
type evidence struct {
	// limitCode is the code of a refused mail that another connection then accepted, so it stands for a limit.
	limitCode int
	// Until these times, vague refusals and those that name a limit lead to no retry.
	vagueRestEnds, plainRestEnds time.Time
}

// warrantsRetry reports whether a refusal is worth another connection.
func (e evidence) warrantsRetry(r refusal, t *trial) bool {
	hasTriesLeft, restEnds := t.vagueInRow < vagueRetries, e.vagueRestEnds
	if r.namesConnection() {
		hasTriesLeft, restEnds = true, e.plainRestEnds
	}
	isResting := time.Now().Before(restEnds) && r.code != e.limitCode
	return hasTriesLeft && t.retries < mostRetries && !isResting
}

func (e *evidence) noteFutile(t *trial) {
	e.vagueRestEnds = time.Now().Add(retryRest)
	if t.plain {
		e.plainRestEnds = e.vagueRestEnds
	}
	if t.code == e.limitCode {
		e.limitCode = 0
	}
}

// remedyFor decides about a failure on c, which the caller still holds.
func (p *pool) remedyFor(c *conn, failed *failure, e envelope, t *trial) remedy {
	if c.used && failed.step == atMail && failed.endsConnection() && !failed.timedOut() {
		// Relays hang up on a connection that has been idle or has carried enough.
		return redial
	}
	if failed.err != nil {
		return report
	}
	r := readRefusal(failed, e)
	if !r.mayBeConnections() {
		return report
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	alone := p.live+p.dialing == 1 && time.Since(p.lastDrop) > closeLag
	if !p.evidence.warrantsRetry(r, t) || alone && !c.hasDelivered {
		p.giveUp(t)
		return report
	}
	*t = trial{retries: t.retries + 1, vagueInRow: t.vagueInRow + 1, code: r.code, plain: r.namesConnection()}
	if t.plain {
		t.vagueInRow = 0
	}
	if c.hasDelivered {
		return redial
	}
	p.lowerCeiling(c)
	return makeRoom
}

// confirm notes that another connection took a mail which one had refused.
func (p *pool) confirm(t *trial) {
	if t.retries == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evidence.limitCode = t.code
}

// The methods below need p.mu held.

// giveUp ends a trial that did not help. No limit was the cause, so the ceiling is lifted again.
func (p *pool) giveUp(t *trial) {
	if t.retries == 0 {
		return
	}
	p.evidence.noteFutile(t)
	p.ceilingEnds = time.Time{}
	p.grow()
}

// lowerCeiling allows a quarter fewer connections. Refusals on connections that were open together count once.
func (p *pool) lowerCeiling(refused *conn) {
	if refused.dialedAt.After(p.loweredAt) {
		p.loweredAt = time.Now()
		p.ceiling, p.ceilingEnds = max((p.live+p.dialing)*3/4, 1), p.loweredAt.Add(ceilingLifetime)
	}
}

// limit is how many connections there may be now.
func (p *pool) limit() int {
	if time.Now().Before(p.ceilingEnds) {
		return p.ceiling
	}
	return p.size
}
