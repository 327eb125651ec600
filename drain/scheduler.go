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
	// Promotion that is behind goes on for this long between two surveys.
	promoteSpan = 150 * time.Millisecond
)

// progress is how the pipelines tell the scheduler that they are busy or at rest.
type progress struct {
	// changes counts claims and recordings. One provider's outcome may make a fallback due for another.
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
	promoter  promoter
}

func newScheduler(r *run) *scheduler {
	return &scheduler{run: r, promoter: promoter{db: r.db}, pipelines: map[queue.Channel][]*pipeline{}}
}

// keepSurveying returns when the run is to stop.
func (s *scheduler) keepSurveying() error {
	for s.run.starting.Err() == nil {
		began, changes := time.Now(), s.run.progress.changes.Load()
		waiting, err := s.survey()
		if err != nil {
			return err
		}
		pause := min(max(surveyEvery, 10*time.Since(began)), surveyAtLeastEvery)
		promoted, isBehind, err := s.promoter.promote(s.run.starting, waiting, time.Now().Add(max(promoteSpan, pause/3)))
		if err == nil && promoted && !isBehind {
			// What has just become ready should not wait out the pause.
			_, err = s.survey()
		}
		if err != nil {
			return err
		}
		if !isBehind && s.awaitRest(began.Add(pause)) && !promoted && s.run.progress.changes.Load() == changes {
			return nil
		}
	}
	return nil
}

// survey shows the ready work to the pipelines, and returns the lanes that have work to promote.
func (s *scheduler) survey() ([]queue.Head, error) {
	began := time.Now()
	survey, err := s.run.db.Survey(s.run.starting)
	if err == nil {
		s.show(survey, began)
	}
	return survey.Waiting, err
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
	skipped, failed := s.promoter.ended, s.run.db.GivenUp()
	total := result{summary: Summary{Scanned: skipped + failed, Skipped: skipped, Failed: failed}}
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
