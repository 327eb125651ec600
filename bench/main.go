// Bench drives the real binary against local sinks and the PostgreSQL in NOTIFY_TEST_DATABASE_URL,
// and prints each figure beside its baseline from the same run. Run it as `make bench`.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// scenario measures some figures once.
type scenario struct {
	name string
	run  func(*bench) []figure
}

func scenarios() []scenario {
	return []scenario{
		{"smtp", smtpAtFullSpeed},
		{"cost", databaseCost},
		{"latency", smtpWithLatency},
		{"resend", resendLimits},
		{"senders", unverifiedSenders},
		{"push", pushOverTLS},
		{"templates", templates},
		{"comments", comments},
		{"attachments", attachments},
		{"batches", manyBatches},
		{"shapes", batchShapes},
		{"enqueue", enqueue},
		{"idle", idleDrain},
		{"waiting", waitingDrain},
		{"minute", turnOfTheMinute},
		{"distance", distantDatabase},
		{"sealing", sealing},
		{"removal", removal},
		{"digests", digests},
		{"held", heldItems},
		{"snapshot", oldSnapshot},
		{"vacuum", afterVacuum},
		{"due", fallingDue},
		{"backlog", sentUnderSnapshot},
		{"million", million},
		{"results", segmentsAndResults},
		{"workspaces", sharedPeople},
		{"brake", brake},
		{"workbook", workbook},
	}
}

// figure is one measurement. target is empty for a baseline.
type figure struct {
	name   string
	value  float64
	unit   string
	target target
}

// target is a bound on a figure. The zero value is no bound.
type target struct {
	relation string
	bound    float64
}

func atLeast(bound float64) target { return target{"≥", bound} }
func atMost(bound float64) target  { return target{"≤", bound} }

func (t target) judge(value float64) string {
	if t.relation == "" {
		return ""
	}
	if t.relation == "≥" && value < t.bound || t.relation == "≤" && value > t.bound {
		return fmt.Sprintf("%s %g, missed", t.relation, t.bound)
	}
	return fmt.Sprintf("%s %g", t.relation, t.bound)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == baselineCommand {
		runBaseline(os.Args[2])
		return
	}
	binary := flag.String("binary", "../bin/notifyctl", "the notifyctl to measure")
	version2 := flag.String("version2", "", "the binary of version 2, to compare the database's load with")
	only := flag.String("only", "", "run only the scenarios that match this expression")
	runs := flag.Int("runs", 3, "take the median of this many runs")
	scale := flag.Float64("scale", 1, "multiply every size by this")
	flag.Parse()

	wanted := regexp.MustCompile(*only)
	fmt.Printf("%s/%s, %d cores, %s; median of %d, scale %g\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), serverVersion(), *runs, *scale)
	fmt.Println("| Figure | Median | Range | Target |\n|---|--:|--:|---|")
	for _, s := range scenarios() {
		if !wanted.MatchString(s.name) {
			continue
		}
		var results [][]figure
		for range *runs {
			b := &bench{binary: must(filepath.Abs(*binary)), version2: *version2, scale: *scale}
			results = append(results, s.run(b))
			b.cleanUp()
		}
		printMedians(results)
	}
}

func printMedians(runs [][]figure) {
	for i, f := range runs[0] {
		var values []float64
		for _, run := range runs {
			values = append(values, run[i].value)
		}
		slices.Sort(values)
		median := values[len(values)/2]
		fmt.Printf("| %s | %s | %s–%s | %s |\n",
			f.name, strings.TrimSpace(rounded(median)+" "+f.unit), rounded(values[0]), rounded(values[len(values)-1]), f.target.judge(median))
	}
}

func rounded(value float64) string {
	switch {
	case value >= 100 || value == 0:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
