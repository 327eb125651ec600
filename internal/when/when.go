// Package when reads and writes times and periods as operators type and read them.
package when

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The static binary must know the zones on a host that has no zone files.
)

const day = 24 * time.Hour

// ParseTime reads RFC 3339, or a local time followed by an IANA zone. It never guesses a zone, and
// refuses a local time that a clock change skips or repeats.
func ParseTime(text string) (time.Time, error) {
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
