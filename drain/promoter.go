package drain

import (
	"context"
	"slices"
	"time"

	"notifyctl/store/queue"
)

// A step is shared by this many lanes at most, so that each gets enough to fold a digest whole.
const lanesPerStep = 200

// promoter makes waiting work ready as it falls due. Urgent and ordinary work take steps in turn, the urgent
// first. Within each, the lanes share a step equally, or take turns if there are too many for one.
type promoter struct {
	db *queue.Run
	// turns counts the lanes that have had a step, so that the next survey's lanes need not start from the first.
	urgentTurns, ordinaryTurns int
	// ended counts the deliveries that were skipped or cancelled.
	ended int
}

// promote works on a survey's waiting lanes until they are done or it is time for the next survey.
func (p *promoter) promote(ctx context.Context, waiting []queue.Head, until time.Time) (moved, isBehind bool, err error) {
	lines := []*stepLine{newStepLine(waiting, true, &p.urgentTurns), newStepLine(waiting, false, &p.ordinaryTurns)}
	for {
		lines = slices.DeleteFunc(lines, func(l *stepLine) bool { return len(l.steps) == 0 })
		if len(lines) == 0 || moved && time.Now().After(until) {
			return moved, len(lines) > 0, nil
		}
		for _, line := range lines {
			heads := line.next()
			step, err := p.db.Promote(ctx, heads)
			if err != nil {
				return moved, false, err
			}
			p.ended += step.Ended
			moved = moved || step.Moved > 0
			// Only a lane that has filled its share can have more.
			if step.Moved >= queue.StepRows/len(heads) {
				line.steps = append(line.steps, heads)
			}
		}
	}
}

// stepLine is the lanes of one urgency, in the order of their steps.
type stepLine struct {
	steps [][]queue.Head
	turns *int
}

func newStepLine(waiting []queue.Head, urgent bool, turns *int) *stepLine {
	heads := slices.DeleteFunc(slices.Clone(waiting), func(head queue.Head) bool { return head.Urgent != urgent })
	first := *turns % max(len(heads), 1)
	heads = slices.Concat(heads[first:], heads[:first])
	return &stepLine{steps: slices.Collect(slices.Chunk(heads, lanesPerStep)), turns: turns}
}

func (l *stepLine) next() []queue.Head {
	heads := l.steps[0]
	l.steps = l.steps[1:]
	*l.turns += len(heads)
	return heads
}
