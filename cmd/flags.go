package cmd

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// parsed is a flag whose text goes through a parser, so that bad input is refused before any work.
type parsed[T any] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
	// shown is the default in the help, or empty.
	shown string
}

func (p parsed[T]) String() string { return p.shown }
func (p parsed[T]) Type() string   { return p.kind }

func (p parsed[T]) Set(text string) error {
	value, err := p.parse(text)
	if err == nil {
		*p.target = value
	}
	return err
}

// nonEmpty refuses the empty text, because an unset shell variable must not widen a selection.
func nonEmpty(target *string) parsed[string] {
	return parsed[string]{target: target, kind: "string", parse: refuseEmpty}
}

func refuseEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func oneOf[T ~string](target *T, choices ...T) parsed[T] {
	return parsed[T]{target: target, kind: "string", parse: func(text string) (T, error) {
		text = strings.ToLower(text)
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("expected one of %s", strings.Trim(fmt.Sprint(choices), "[]"))
		}
		return T(text), nil
	}}
}

func address(target *string) parsed[string] {
	return parsed[string]{target: target, kind: "address", parse: func(text string) (string, error) {
		return refuseEmpty(strings.TrimSpace(text))
	}}
}

func instant(target *time.Time) parsed[time.Time] {
	return parsed[time.Time]{target: target, kind: "time", parse: when.ParseTime}
}

func startTime(target *when.Start) parsed[when.Start] {
	return parsed[when.Start]{target: target, kind: "time", parse: when.ParseStart}
}

func instantOrPeriod(at *time.Time, after *time.Duration) parsed[time.Time] {
	return parsed[time.Time]{target: at, kind: "time", parse: func(text string) (time.Time, error) {
		if strings.ContainsAny(text, ":-") {
			*after = 0
			return when.ParseTime(text)
		}
		return time.Time{}, period(after, 0, time.Millisecond).Set(text)
	}}
}

func period(target *time.Duration, byDefault, least time.Duration) parsed[time.Duration] {
	flag := parsed[time.Duration]{target: target, kind: "period", parse: func(text string) (time.Duration, error) {
		d, err := when.ParsePeriod(text)
		if err == nil && d < least {
			err = fmt.Errorf("the least is %s", when.Period(least))
		}
		return d, err
	}}
	*target = byDefault
	if byDefault != 0 {
		flag.shown = when.Period(byDefault)
	}
	return flag
}

func integer(target *int, byDefault, least, most int) parsed[int] {
	flag := parsed[int]{target: target, kind: "int", parse: func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("expected a whole number from %d to %d", least, most)
		}
		return n, nil
	}}
	*target = byDefault
	if byDefault > 0 {
		flag.shown = strconv.Itoa(byDefault)
	}
	return flag
}

const maxCount = math.MaxInt32

// perSecond leaves its target nil unless it is given.
func perSecond(target **float64) parsed[*float64] {
	return parsed[*float64]{target: target, kind: "rate", parse: func(text string) (*float64, error) {
		rate, err := strconv.ParseFloat(text, 64)
		valid := rate == 0 || rate >= 0.001 && rate <= 100_000
		if err != nil || !valid {
			return nil, errors.New("expected requests a second from 0.001 to 100000, or 0 for no limit")
		}
		return &rate, nil
	}}
}

func percentage(target *float64, byDefault float64) parsed[float64] {
	*target = byDefault
	return parsed[float64]{target: target, kind: "percent", shown: fmt.Sprint(byDefault, "%"), parse: func(text string) (float64, error) {
		share, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		// Without its sign, 0.1 could as well mean a tenth.
		valid := share > 0 && share <= 100 && (share >= 1 || strings.HasSuffix(text, "%"))
		if err != nil || !valid {
			return 0, errors.New("expected a percentage such as 10%, or 100% for no limit")
		}
		return share, nil
	}}
}

func countRange(target **store.CountRange) parsed[*store.CountRange] {
	return parsed[*store.CountRange]{target: target, kind: "N|MIN..MAX", parse: func(text string) (*store.CountRange, error) {
		low, high, isRange := strings.Cut(text, "..")
		if !isRange {
			high = low
		}
		least, lowErr := strconv.ParseInt(low, 10, 64)
		most, highErr := strconv.ParseInt(high, 10, 64)
		if lowErr != nil || highErr != nil || least < 0 || most < least {
			return nil, errors.New("expected a count such as 500, or a range such as 450..550")
		}
		return &store.CountRange{Min: least, Max: most}, nil
	}}
}

func identifier(target *int64, of string) parsed[int64] {
	return parsed[int64]{target: target, kind: "id", parse: func(text string) (int64, error) { return parseID(of, text) }}
}

func parseID(of, text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id <= 0 {
		return 0, problem.Input.Errorf("unknown %s %q", of, text).Then("its id is a number, as `notifyctl %s list` shows", of)
	}
	return id, nil
}

func deliveryStatus(target *queue.Status) parsed[queue.Status] {
	return oneOf(target, queue.Deferred, queue.Pending, queue.Sending, queue.Sent, queue.Failed, queue.Skipped, queue.Cancelled,
		queue.Delivered, queue.Bounced, queue.Complained)
}

func commaSeparated(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
