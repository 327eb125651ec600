package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"syscall"
	"time"

	"notifyctl/internal/testkit/apptest"
)

const (
	lease = time.Second
	// At 400 mails a second, 20 ms of sending is two for each of the four connections.
	// A window then holds enough of a batch for a bundle.
	rate, repeatsPerCrash = "400", 2 * 4

	drainConnections = `from pg_stat_activity where datname = current_database() and application_name = 'notifyctl'`
)

// drains keeps several drains running, and strikes at them.
type drains struct {
	app     *apptest.App
	model   *model
	dice    *rand.Rand
	running [3]*apptest.Process
	// started has the start of each run so far. A run puts its index in all that it sends.
	started []moment
	struck  map[string]int
}

// nextRun returns the settings of a run that is about to start.
func (d *drains) nextRun() *apptest.App {
	run := len(d.started)
	d.started = append(d.started, d.model.now)
	return d.app.With("NOTIFY_FROM", fmt.Sprintf("run%d@club.example", run), "NOTIFY_APP_URL", fmt.Sprintf("https://run%d.club.example", run))
}

func (d *drains) replaceEnded() {
	for i, process := range d.running {
		if process != nil && !hasEnded(process) {
			continue
		}
		d.inspect(process)
		args := []string{"drain", "--wait", "--max-time", "5s", "--lease", lease.String(), "--rate", rate}
		// The first has a small window, and the others the default.
		if i == 0 {
			args = append(args, "--window", "10")
		}
		d.running[i] = d.nextRun().Start(args...)
	}
}

var sqlState = regexp.MustCompile(`SQLSTATE (\w+)`)

// inspect accepts a run that a provider or a strike made fail, but none whose own statement failed.
func (d *drains) inspect(process *apptest.Process) {
	if process == nil {
		return
	}
	const connectionCut = "57P01"
	result := process.Wait()
	if result.Code > 1 {
		d.app.T.Fatalf("a drain ended with %+v", result)
	}
	for _, match := range sqlState.FindAllStringSubmatch(result.Stderr, -1) {
		if match[1] != connectionCut {
			d.app.T.Fatalf("a drain's statement failed:\n%s", result.Stderr)
		}
	}
}

func (d *drains) strike() {
	victim := pick(d.dice, d.running[:])
	// The victim may have ended by itself.
	send := func(signal os.Signal) { _ = victim.Signal(signal) }
	switch d.dice.IntN(6) {
	case 0:
		d.struck["SIGTERM"]++
		send(syscall.SIGTERM)
	case 1:
		d.struck["SIGSTOP"]++
		send(syscall.SIGSTOP)
		time.AfterFunc(time.Duration(d.dice.Int64N(int64(2*lease))), func() { send(syscall.SIGCONT) })
	case 2:
		d.struck["cut connections"]++
		d.app.SQL(`select pg_terminate_backend(pid) ` + drainConnections)
	default:
		d.struck["SIGKILL"]++
		send(syscall.SIGKILL)
		victim.Wait()
	}
}

// killAll returns once the drains' last statements have ended too.
func (d *drains) killAll() {
	for i, process := range d.running {
		if process != nil {
			_ = process.Kill() // It may have ended by itself.
		}
		d.inspect(process)
		d.running[i] = nil
	}
	d.app.Until("the drains' connections are closed", func() bool {
		return apptest.Value[int](d.app, `select count(*) `+drainConnections) == 0
	})
}

func hasEnded(process *apptest.Process) bool {
	select {
	case <-process.Done():
		return true
	default:
		return false
	}
}
