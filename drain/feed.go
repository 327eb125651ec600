package drain

import (
	"context"
	"math"
	"time"

	"notifyctl/store"
)

const (
	// A window is this much work, and the next is claimed when half of it is left.
	windowSpan = 400 * time.Millisecond
	// New work is looked for this often, or less if looking would take over a tenth of the time.
	surveyEvery = 250 * time.Millisecond
	// exposedSpan is the sending that a crash may repeat, if that is more than two for each connection.
	exposedSpan = 20 * time.Millisecond
)

// feeder keeps a lane's backlog filled with fair windows.
type feeder struct {
	*lane
	carousel   carousel
	letters    letters
	nextSurvey time.Time
	// replaysDue is set until a look finds no open attempt to replay.
	replaysDue bool

	// recent is the deliveries completed in about the last windowSpan.
	recent      float64
	sampledAt   time.Time
	sampledWhen int64
}

func newFeeder(l *lane) *feeder {
	return &feeder{lane: l, letters: newLetters(l.run.db), sampledAt: time.Now()}
}

// feed returns when the lane is to stop.
func (f *feeder) feed() error {
	quiet := f.run.quiet
	for f.awaitRoom() {
		epoch := quiet.looking(f.index)
		settled := f.held.Load() == 0
		noRetryAwaited := int64(time.Since(f.run.Started)) >= f.stayUntil.Load()
		found, spent, err := f.refill()
		switch {
		case err != nil, spent && settled && !found:
			return err
		case found:
			continue
		case settled && noRetryAwaited && !f.run.Wait:
			quiet.rest(f.index, epoch)
		}
		select {
		case <-quiet.reached:
			return nil
		case <-quiet.wakeUps[f.index]:
		case <-f.backlog.wholeGone:
		case <-time.After(time.Until(f.nextSurvey)):
		case <-f.starting.Done():
		}
	}
	return nil
}

// awaitRoom returns when it is time for the next window, and reports false if the lane has stopped.
func (f *feeder) awaitRoom() bool {
	for {
		onTime, cancel := context.WithTimeout(f.starting, 2*windowSpan)
		low := f.backlog.waitLow(onTime)
		if cancel(); low || f.starting.Err() != nil {
			return low
		}
		f.shrink()
	}
}

// shrink hands back what no longer fits in a window, now that the pace has dropped. A window that
// was claimed at full speed could otherwise keep a newcomer waiting for the rest of the run.
func (f *feeder) shrink() {
	f.recent = 0
	surplus, last := f.backlog.cut(f.resize())
	if len(surplus) == 0 {
		return
	}
	defer f.run.budget.hold()()
	for _, d := range surplus {
		f.run.budget.spendFor(d.Tenant, -1)
	}
	f.scanned -= len(surplus)
	f.carousel.last, f.nextSurvey = last, time.Time{}
	f.setAside(surplus, handBack)
}

// refill claims a replay or a window. Unless it found one, it has just surveyed the whole queue.
// spent says that the run has reached its limit.
func (f *feeder) refill() (found, spent bool, err error) {
	defer f.run.budget.hold()()
	if f.run.budget.left() == 0 {
		f.nextSurvey = time.Now().Add(surveyEvery)
		return false, true, nil
	}
	for surveyed := false; !found && !surveyed && err == nil; {
		if surveyed = len(f.carousel.tenants) == 0 || time.Now().After(f.nextSurvey); surveyed {
			err = f.survey()
		}
		if err == nil && f.replaysDue {
			found, err = f.claimReplay()
		}
		// Tenants that turn out to be empty leave the carousel, so this ends.
		for err == nil && !found && len(f.carousel.tenants) > 0 {
			found, err = f.claimWindow()
		}
	}
	return found, false, err
}

func (f *feeder) survey() error {
	began := time.Now()
	heads, err := f.run.db.Survey(f.starting, f.Name)
	f.carousel.load(heads)
	f.nextSurvey, f.replaysDue = time.Now().Add(max(surveyEvery, min(10*time.Since(began), 4*surveyEvery))), true
	return err
}

// open prepares the sender for the lane's first work. If it cannot, the channel is unavailable.
func (f *feeder) open() error {
	if f.sender != nil {
		return nil
	}
	memory, err := f.run.db.Memory(f.starting, f.Name)
	if err != nil {
		return err
	}
	sender, err := f.Open(f.starting)
	if err != nil {
		if f.starting.Err() == nil {
			f.health.cannotOpen(err)
		}
		f.stop()
		return err
	}
	f.sender, f.limits, f.carousel.last = sender, sender.Limits(), memory.LastTenant
	// Only a provider with keys advertises a rate. What it said must not pace its successor.
	if f.pacer.defaultRate = f.limits.DefaultRate; f.Keyed {
		f.pacer.learn(memory.AdvertisedRate)
	}
	f.resize()
	return nil
}

// resize fits the lane to the pace that it has reached, and returns the next window's size.
func (f *feeder) resize() int {
	now, completed := time.Now(), f.completed.Load()
	f.recent = f.recent*math.Exp(-now.Sub(f.sampledAt).Seconds()/windowSpan.Seconds()) + float64(completed-f.sampledWhen)
	f.sampledAt, f.sampledWhen = now, completed

	requests := max(int(f.recent)/f.limits.PerRequest, f.limits.InFlight)
	// Requests that wait inside the sender can leave in a bunch, so they must fit in the pace's margin.
	queued := min(f.limits.Backlog, int(f.recent))
	if rate := f.pacer.rate(); rate > 0 {
		requests = min(requests, max(int(rate*windowSpan.Seconds()), 1))
		queued = min(queued, int(rate*(ceilingMargin-1)))
	}
	f.workers.Store(int64(f.limits.InFlight + queued))
	f.recorder.setMaxExposed(max(2*f.limits.InFlight, int(f.recent*exposedSpan.Seconds()/windowSpan.Seconds())))
	return min(requests*f.limits.PerRequest, f.run.Window)
}

func (f *feeder) claimWindow() (found bool, err error) {
	if err := f.open(); err != nil {
		return false, err
	}
	f.carousel.drop(f.backlog.waitingTenants())
	claims, err := f.carousel.window(f.resize(), f.run.budget, func(quotas []store.Quota) ([]store.Claim, error) {
		return f.run.db.Take(f.starting, f.Name, quotas)
	})
	if err != nil || len(claims) == 0 {
		return false, err
	}
	window, err := f.letters.attach(f.starting, claims)
	if err != nil {
		return false, err
	}
	f.scanned += len(window)
	f.held.Add(int64(len(window)))

	sendable := make([]*delivery, 0, len(window))
	var obstructed []*delivery
	for i := range window {
		if d := &window[i]; d.Obstacle == "" {
			sendable = append(sendable, d)
		} else {
			obstructed = append(obstructed, d)
		}
	}
	f.setAside(obstructed, func(d *delivery) store.Setback {
		if d.Obstacle.Status() == store.Pending {
			return handBack(d)
		}
		return store.Setback{ID: d.ID, Next: d.Obstacle.Status(), Reason: string(d.Obstacle)}
	})
	if len(obstructed) > 0 {
		f.completed.Add(int64(len(obstructed)))
		// A whole lane may have been paused or cancelled, which only a survey shows.
		f.nextSurvey = earlier(f.nextSurvey, time.Now().Add(surveyEvery/5))
	}
	f.watched.add(window)
	f.backlog.addWindow(sendable)
	return true, nil
}

func (f *feeder) claimReplay() (found bool, err error) {
	open, err := f.run.db.TakeAttempt(f.starting, f.Name, f.run.budget.leftForReplay())
	if f.replaysDue = open != nil; open == nil {
		return false, err
	}
	if err := f.open(); err != nil {
		return false, err
	}
	f.run.budget.spend(len(open.IDs))
	f.scanned += len(open.IDs)
	f.held.Add(int64(len(open.IDs)))
	f.replay(open)
	return true, nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
