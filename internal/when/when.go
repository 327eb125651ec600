// Package when reads and writes times and periods as operators type and read them.
package when

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The static binary must know the zones on a host that has no zone files.
)

const day = 24 * time.Hour

// ParseTime reads RFC 3339, or a local time followed by an IANA zone. It never guesses a zone, and
// refuses a local time that a clock change skips or repeats.
func ParseTime(text string) (time.Time, error) {
	t, err := parseTime(text)
	// The database bounds all other times, but would take Go's zero time for none at all.
	if err == nil && t.IsZero() {
		return t, errors.New("the time must be in the years 1970 to 2999")
	}
	return t, err
}

func parseTime(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UTC(), nil
		}
	}
	const forms = `write 2027-07-01T09:00:00+02:00 or "2027-07-01 09:00 Europe/Amsterdam"`
	if _, ok := wallClock(text); ok {
		return time.Time{}, errors.New("the time has no zone: " + forms)
	}
	cut := strings.LastIndexByte(text, ' ')
	wall, ok := wallClock(text[:max(cut, 0)])
	if !ok {
		return time.Time{}, errors.New("not a time: " + forms)
	}
	name := text[cut+1:]
	zone, err := time.LoadLocation(name)
	// Names such as EST and CET load, but mean something else in summer than people do.
	if err != nil || name != "UTC" && !strings.Contains(name, "/") {
		return time.Time{}, fmt.Errorf("unknown zone %q: use UTC or an IANA name such as Europe/Amsterdam", name)
	}
	return inZone(wall, zone)
}

func wallClock(text string) (time.Time, bool) {
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime} {
		if t, err := time.Parse(layout, strings.Replace(strings.TrimSpace(text), "T", " ", 1)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// inZone finds the one instant at which the zone's clocks show wall.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found time.Time
	for _, nearby := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := nearby.In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := instant.In(zone).Zone(); actual != offset {
			continue
		}
		if !found.IsZero() && !found.Equal(instant) {
			return time.Time{}, fmt.Errorf("the clocks of %s show that time twice: write %s or %s",
				zone, found.In(zone).Format(time.RFC3339), instant.In(zone).Format(time.RFC3339))
		}
		found = instant
	}
	if found.IsZero() {
		return found, fmt.Errorf("the clocks of %s skip that time: choose another", zone)
	}
	return found, nil
}

// ParsePeriod reads a Go duration such as 90m, or whole days such as 30d. It is never negative.
func ParsePeriod(text string) (time.Duration, error) {
	period, err := time.ParseDuration(text)
	if count, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		period = time.Duration(days) * day
	}
	if err != nil || period < 0 {
		return 0, errors.New("not a period: write it as 55s, 30m, 24h or 90d")
	}
	return period, nil
}

// Period writes a period as ParsePeriod reads it.
func Period(d time.Duration) string {
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	for _, zero := range [][2]string{{"m0s", "m"}, {"h0m", "h"}} {
		if before, ok := strings.CutSuffix(text, zero[0]); ok {
			text = before + zero[1]
		}
	}
	return text
}

// Roughly writes seconds as a period of two units at most.
func Roughly(seconds float64) string {
	d := time.Duration(math.Round(seconds)) * time.Second
	switch {
	case d >= 2*day:
		d = d.Round(day)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	}
	return Period(d)
}

// Time writes an instant in UTC, to the second.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Window is a part of every day, which may cross midnight. Both times are written 15:04.
type Window struct {
	From  string `json:"from"`
	Until string `json:"until"`
}

// Cadence is when a digest closes: Seconds after its first item, or else At a time of day.
type Cadence struct {
	Seconds float64 `json:"seconds,omitempty"`
	At      string  `json:"at,omitempty"`
	// Weekday is 1 for Monday to 7 for Sunday, or 0 for every day.
	Weekday int `json:"weekday,omitempty"`
}

const longestDigest = 31 * day

var (
	twoTimes = regexp.MustCompile(`^(\S+?)\s*[-–]\s*(\S+)$`)
	weekdays = []string{"daily", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

func timeOfDay(text string) (string, bool) {
	if text == "24:00" {
		return "00:00", true
	}
	t, err := time.Parse("15:04", text)
	return t.Format("15:04"), err == nil
}

// ParseWindow reads 22:00-08:00.
func ParseWindow(text string) (Window, error) {
	malformed := errors.New("write two times of day, as in 22:00-08:00; each person's own zone applies")
	times := twoTimes.FindStringSubmatch(strings.TrimSpace(text))
	if times == nil {
		return Window{}, malformed
	}
	from, fromOK := timeOfDay(times[1])
	until, untilOK := timeOfDay(times[2])
	switch {
	case !fromOK || !untilOK:
		return Window{}, malformed
	case from == until:
		return Window{}, errors.New("it would never end: give two different times")
	}
	return Window{from, until}, nil
}

// ParseCadence reads 10m, daily 08:00 or mon 08:00.
func ParseCadence(text string) (Cadence, error) {
	parts := strings.Fields(strings.ToLower(text))
	switch len(parts) {
	case 1:
		period, err := ParsePeriod(parts[0])
		if err != nil {
			break
		}
		if period < time.Second || period > longestDigest {
			return Cadence{}, errors.New("the period must be from 1s to " + Period(longestDigest))
		}
		return Cadence{Seconds: period.Seconds()}, nil
	case 2:
		weekday := slices.IndexFunc(weekdays, func(name string) bool { return len(parts[0]) >= 3 && strings.HasPrefix(name, parts[0]) })
		if at, ok := timeOfDay(parts[1]); ok && weekday >= 0 {
			return Cadence{At: at, Weekday: weekday}, nil
		}
	}
	return Cadence{}, errors.New("write it as 10m, daily 08:00 or mon 08:00; each person's own zone applies")
}

// Start is when a batch begins: at an Instant, or at a Local time on each recipient's own clock.
type Start struct {
	Instant time.Time
	// Local is written 2006-01-02 15:04:05.
	Local string
}

// ParseStart reads what ParseTime does, or "2027-07-01 09:00 local".
func ParseStart(text string) (Start, error) {
	if clock, isLocal := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(text)), " LOCAL"); isLocal {
		wall, ok := wallClock(clock)
		if !ok {
			return Start{}, errors.New(`not a time: write "2027-07-01 09:00 local"`)
		}
		return Start{Local: wall.Format(time.DateTime)}, nil
	}
	instant, err := ParseTime(text)
	return Start{Instant: instant}, err
}
