package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/smtp"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"
)

// A baseline runs in a process of its own, as notifyctl does, and prints its seconds.
const baselineCommand = "baseline"

type baseline struct {
	Name           string
	Count, Workers int
	// Addr is the SMTP sink's, and DatabaseURL is for River.
	Addr, DatabaseURL string
	// Subscription and RootCA are for push.
	Subscription string
	RootCA       []byte
}

// rate returns the baseline's messages a second, having checked the sink's count.
func (b baseline) rate(received func() int) float64 {
	before := received()
	command := exec.Command(must(os.Executable()), baselineCommand, string(must(json.Marshal(b))))
	command.Stderr = os.Stderr
	seconds := must(strconv.ParseFloat(string(must(command.Output())), 64))
	if got := received() - before; got != b.Count {
		panic(fmt.Sprintf("the sink received %d from %s, not %d", got, b.Name, b.Count))
	}
	return float64(b.Count) / seconds
}

func runBaseline(encoded string) {
	var b baseline
	check(json.Unmarshal([]byte(encoded), &b))
	run := map[string]func(baseline) time.Duration{"plain": plainLoop, "webpush": webpushLoop, "river": riverJobs}[b.Name]
	fmt.Print(run(b).Seconds())
}

// share runs the baseline's count on its workers. Each gets its send function from start.
func (b baseline) share(start func() (send func(n int))) time.Duration {
	began := time.Now()
	var next atomic.Int64
	var workers sync.WaitGroup
	for range b.Workers {
		workers.Go(func() {
			send := start()
			for n := int(next.Add(1)); n <= b.Count; n = int(next.Add(1)) {
				send(n)
			}
		})
	}
	workers.Wait()
	return time.Since(began)
}

func sendReadyMade(client *smtp.Client, to string, mail []byte) {
	check(client.Mail(senderAddress))
	check(client.Rcpt(to))
	body := must(client.Data())
	must(body.Write(mail))
	check(body.Close())
	check(client.Reset())
}

// plainLoop is net/smtp with one ready-made mail, and no database.
func plainLoop(b baseline) time.Duration {
	mail := readyMadeMail()
	return b.share(func() func(int) {
		client := must(smtp.Dial(b.Addr))
		return func(int) { sendReadyMade(client, "member@example.org", mail) }
	})
}

// webpushLoop is webpush-go on one HTTP/2 client, with no database and no padding.
func webpushLoop(b baseline) time.Duration {
	var subscription webpush.Subscription
	check(json.Unmarshal([]byte(b.Subscription), &subscription))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(b.RootCA)
	private, public, err := webpush.GenerateVAPIDKeys()
	check(err)
	payload := `{"web_push":8030,"notification":{"title":"` + subject + `","navigate":"https://club.example/","tag":"` +
		strings.Repeat("x", 16) + `"}}`
	options := webpush.Options{
		HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}},
		Subscriber: "ops@club.example", TTL: 86400, VAPIDPublicKey: public, VAPIDPrivateKey: private, RecordSize: 256,
	}
	return b.share(func() func(int) {
		return func(int) {
			response, err := webpush.SendNotification([]byte(payload), &subscription, &options)
			check(err)
			must(io.Copy(io.Discard, response.Body))
			check(response.Body.Close())
		}
	})
}
