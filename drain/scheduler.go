package drain

import (
	"sync"
	"sync/atomic"
	"time"

	"notifyctl/store/queue"
)

const (
	// New work is looked for this often, or less if looking would take over a tenth of the time.
	surveyEvery, surveyAtLeastEvery = 200 * time.Millisecond, 800 * time.Millisecond
	// A release stage that is behind works this long between two surveys.
	releaseSpan = 150 * time.Millisecond
)

// progress is how the pipelines tell the scheduler that they are busy or at rest.
type progress struct {
	// changes counts claims and recordings. One provider's outcome may release a fallback for another.
	changes atomic.Int64
	rested  signal
}

func newProgress() *progress { return &progress{rested: newSignal()} }

// outlook is one channel's part of a survey.
type outlook struct {
	queue.Work
	backupDoubts bool
	// number counts the run's surveys.
	number int64
	began  time.Time
}

// scheduler makes work due, and shows it to the pipelines.
type scheduler struct {
	run       *run
	pipelines map[queue.Channel][]*pipeline
	running   sync.WaitGroup
	surveys   int64
	// ended counts the deliveries that ended in the release stage.
	ended int
}

func newScheduler(r *run) *scheduler {
	return &scheduler{run: r, pipelines: map[queue.Channel][]*pipeline{}}
}

// keepSurveying returns when the run is to stop.
func (s *scheduler) keepSurveying() error {
	for s.run.starting.Err() == nil {
		began, changes := time.Now(), s.run.progress.changes.Load()
		survey, err := s.run.db.Survey(s.run.starting)
		if err != nil {
			return err
		}
		s.ended += survey.Ended
		s.show(survey, began)
		if survey.MoreToRelease {
			if err := s.release(); err != nil {
				return err
			}
			continue
		}
		pause := min(max(surveyEvery, 10*time.Since(began)), surveyAtLeastEvery)
		if s.awaitRest(began.Add(pause)) && s.run.progress.changes.Load() == changes {
			return nil
		}
	}
	return nil
}

func (s *scheduler) release() error {
	for until := time.Now().Add(releaseSpan); time.Now().Before(until); {
		ended, more, err := s.run.db.Release(s.run.starting)
		s.ended += ended
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// show starts the pipelines of channels that have their first work, and hands each pipeline its part.
func (s *scheduler) show(survey queue.Survey, began time.Time) {
	s.surveys++
	for channel := range survey.Channels {
		if s.pipelines[channel] == nil {
			s.pipelines[channel] = newPipelines(s.run, channel)
			for _, p := range s.pipelines[channel] {
				s.running.Go(p.work)
			}
		}
	}
	for channel, pipelines := range s.pipelines {
		view := &outlook{backupDoubts: survey.BackupDoubts, number: s.surveys, began: began}
		if work := survey.Channels[channel]; work != nil {
			view.Work = *work
		}
		for _, p := range pipelines {
			p.inbox.put(view)
		}
	}
}

// awaitRest reports whether the run could end: it has no reason to stay, and every pipeline has seen the
// last survey and has nothing to do. Otherwise it returns when the next survey is due.
func (s *scheduler) awaitRest(nextSurvey time.Time) bool {
	timer := time.NewTimer(time.Until(nextSurvey))
	defer timer.Stop()
	for {
		if (!s.run.Wait || s.run.allowance.isSpent()) && s.allRest() {
			return true
		}
		select {
		case <-s.run.progress.rested:
		case <-timer.C:
			return false
		case <-s.run.starting.Done():
			return false
		}
	}
}

func (s *scheduler) allRest() bool {
	for _, pipelines := range s.pipelines {
		for _, p := range pipelines {
			if p.inbox.restedAt.Load() < s.surveys {
				return false
			}
		}
	}
	return true
}

// result is what some pipelines came to.
type result struct {
	summary      Summary
	troubles     []error
	lostOutcomes bool
}

// awaitPipelines returns when all have stopped and recorded their outcomes.
func (s *scheduler) awaitPipelines() result {
	s.running.Wait()
	total := result{summary: Summary{Scanned: s.ended, Skipped: s.ended}}
	for _, pipelines := range s.pipelines {
		for _, p := range pipelines {
			total.summary.add(p.result.summary)
			total.troubles = append(total.troubles, p.result.troubles...)
			total.lostOutcomes = total.lostOutcomes || p.result.lostOutcomes
		}
	}
	return total
}

// inbox lies between the scheduler and one pipeline.
type inbox struct {
	latest atomic.Pointer[outlook]
	// restedAt is the number of the survey in which the pipeline found nothing to do, or 0 while it is busy.
	restedAt atomic.Int64
	// wake is raised by whatever may give the pipeline's claimer something to do.
	wake     signal
	progress *progress
}

func (i *inbox) put(view *outlook) {
	i.latest.Store(view)
	i.wake.raise()
}

func (i *inbox) rest(survey int64) {
	i.restedAt.Store(survey)
	i.progress.rested.raise()
}

// busy must come before a claim, so that the run cannot end in between.
func (i *inbox) busy() { i.restedAt.Store(0) }
