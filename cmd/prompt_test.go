package cmd_test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"notifyctl/cmd"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

// asked runs a command on a terminal until it asks. It returns what the terminal shows, and a
// function that types an answer and returns the exit code.
func asked(a *apptest.App, line string) (shown string, answer func(string) int) {
	a.T.Helper()
	keyboard, terminal, err := pty.Open()
	apptest.Must(a.T, err)
	a.T.Cleanup(func() { keyboard.Close() })
	exit := make(chan int, 1)
	go func() {
		defer terminal.Close()
		exit <- cmd.Main(words(line), func(name string) (string, bool) { return a.Env[name], true }, terminal, terminal, terminal)
	}()
	display := bufio.NewReader(keyboard)
	for !strings.HasSuffix(shown, "[y/N]") {
		more, err := display.ReadString(']')
		if shown += more; err != nil {
			a.T.Fatalf("%s asked nothing:\n%s", line, shown)
		}
	}
	return shown, func(typed string) int {
		_, err := keyboard.WriteString(typed + "\n")
		apptest.Must(a.T, err)
		_, _ = io.Copy(io.Discard, display) // It ends in an error when the command closes its terminal.
		return <-exit
	}
}

func TestFinalizeAsksOnATerminalAndHoldsTheAnswerToWhatItShowed(t *testing.T) {
	a := club(t, 3)
	a.Draft("default", "--all")
	shown, answer := asked(a, "batch finalize 1 --spread 30m")
	apptest.Contains(t, shown, "Member 2", "Fingerprint", "send batch 1 to 3 recipients", "spread over 30m")
	leavesUntouched(a, "a bare Enter", func() { apptest.Equal(t, "exit", answer(""), 3) })

	_, answer = asked(a, "batch finalize 1")
	a.SQL(`select notify.upsert_contact('default', 'late', 'late@example.org')`)
	leavesUntouched(a, "a yes to another audience", func() { apptest.Equal(t, "exit", answer("y"), 3) })

	_, answer = asked(a, "batch finalize 1")
	apptest.Equal(t, "exit", answer("Yes"), 0)
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Pending: 4})
}

func TestADrasticImportAsksOnATerminalAndHoldsNoLockMeanwhile(t *testing.T) {
	a := club(t, 4)
	shown, answer := asked(a, "contact import --group members --sync "+a.Write("cut.csv", "id\nu1\n"))
	apptest.Contains(t, shown, "remove 3 of the 4 members")
	run(a, "contact import default.csv --group members")
	apptest.Equal(t, "exit", answer("y"), 0)
	apptest.Equal(t, "members", contactIDs(a, "--group members"), []string{"u1"})
}

func TestStatsByDayDrawsBarsOnATerminal(t *testing.T) {
	a := install(t)
	a.QueueNotifications("default", 3)
	run(a, "drain")
	a.AgeDelivery(1, "1 day")
	display, terminal, err := pty.Open()
	apptest.Must(t, err)
	defer display.Close()
	exit := cmd.Main(words("stats --by day"), func(name string) (string, bool) { return a.Env[name], true }, terminal, terminal, terminal)
	terminal.Close()
	shown, _ := io.ReadAll(display) // It ends in an error, as the terminal is closed.
	apptest.Equal(t, "exit", exit, 0)
	apptest.Contains(t, string(shown), " "+strings.Repeat("█", 12)+strings.Repeat(" ", 12)+" 1 ", strings.Repeat("█", 24)+" 2 ")
	apptest.Lacks(t, run(a, "stats --by day"), "█")
}
