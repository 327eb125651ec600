package health

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sample is one value, with its labels as they stand between the braces.
type sample struct {
	labels string
	value  float64
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, value string) string { return name + `="` + labelEscapes.Replace(value) + `"` }

// Prometheus writes the report in the text format that node_exporter's textfile collector reads.
func (r Report) Prometheus() string {
	var out strings.Builder
	metric := func(kind, name, help string, samples ...sample) {
		if len(samples) > 0 {
			fmt.Fprintf(&out, "# HELP notifyctl_%[1]s %[2]s\n# TYPE notifyctl_%[1]s %[3]s\n", name, help, kind)
		}
		for _, s := range samples {
			if s.labels != "" {
				s.labels = "{" + s.labels + "}"
			}
			fmt.Fprintf(&out, "notifyctl_%s%s %s\n", name, s.labels, strconv.FormatFloat(s.value, 'f', -1, 64))
		}
	}
	gauge := func(name, help string, samples ...sample) { metric("gauge", name, help, samples...) }
	byChannel := func(name, help string, value func(Channel) float64) {
		var samples []sample
		for _, c := range r.Channels {
			samples = append(samples, sample{label("channel", string(c.Channel)), value(c)})
		}
		gauge(name, help, samples...)
	}

	gauge("healthy", "1 if status finds no problem.", sample{value: oneIf(r.Healthy)})
	gauge("problems", "Problems that status finds.", sample{value: float64(len(r.Problems))})
	gauge("last_drain_timestamp_seconds", "When the last drain started; 0 for never.", sample{value: timestamp(r.LastDrainAt)})
	gauge("running_drains", "Drains that hold a lease.", sample{value: float64(r.RunningDrains)})
	gauge("open_attempts", "Requests without a definite answer.", sample{value: float64(r.OpenAttempts)})
	byChannel("due", "Deliveries that are due.", func(c Channel) float64 { return float64(c.Due) })
	byChannel("oldest_due_seconds", "How long the oldest due delivery has waited.", func(c Channel) float64 { return c.OldestDueSeconds })
	byChannel("channel_unavailable", "1 if the last drain found the channel unavailable.",
		func(c Channel) float64 { return oneIf(c.Unavailable) })
	byChannel("channel_refusals_in_row", "Refusals since the last success.", func(c Channel) float64 { return float64(c.RefusalsInRow) })
	byChannel("channel_wait_seconds", "What is left of the provider's Retry-After.", func(c Channel) float64 { return c.WaitSeconds })
	byChannel("channel_last_error_timestamp_seconds", "When the channel last failed; 0 for never.",
		func(c Channel) float64 { return timestamp(c.LastErrorAt) })

	var tenants, held, batches []sample
	for _, t := range r.Tenants {
		tenants = append(tenants, sample{label("tenant", t.Tenant), float64(t.Due)})
	}
	gauge("tenant_due", "Due deliveries of the busiest tenants.", tenants...)
	for _, t := range r.HeldTenants {
		held = append(held, sample{label("tenant", t.Tenant), float64(t.Held)})
	}
	gauge("tenant_held", "E-mails that wait because their tenant has reached its daily limit.", held...)
	for _, b := range r.Batches {
		labels := label("batch", strconv.FormatInt(b.ID, 10)) + "," + label("tenant", b.Tenant) + "," + label("status", string(b.Status))
		batches = append(batches, sample{labels, float64(b.Pending)})
	}
	gauge("batch_pending", "Recipients that an unfinished batch has left.", batches...)

	var ended, heard []sample
	for _, t := range r.Totals {
		s := sample{label("channel", string(t.Channel)) + "," + label("outcome", t.Outcome), float64(t.Count)}
		if slices.Contains([]string{"sent", "failed", "skipped", "cancelled"}, t.Outcome) {
			ended = append(ended, s)
		} else {
			heard = append(heard, s)
		}
	}
	metric("counter", "deliveries_total", "Deliveries that have ended.", ended...)
	metric("counter", "feedback_total", "Mails that were reported as delivered, bounced, complained of or suppressed.", heard...)
	return out.String()
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func timestamp(t *time.Time) float64 {
	if t == nil {
		return 0
	}
	return float64(t.Unix())
}
