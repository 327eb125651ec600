package main

import (
	"context"
	"log/slog"
	"net/smtp"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// River is tuned as its own benchmark is: many workers, and hardly a pause between fetches.
const riverWorkers, riverFetchPause = 2000, 2 * time.Millisecond

type mailArgs struct {
	To   string `json:"to"`
	Name string `json:"name"`
}

func (mailArgs) Kind() string { return "mail" }

// mailWorker sends the ready-made mail, so River is spared the rendering that notifyctl does.
type mailWorker struct {
	river.WorkerDefaults[mailArgs]
	clients chan *smtp.Client
	mail    []byte
	left    sync.WaitGroup
}

func (w *mailWorker) Work(_ context.Context, job *river.Job[mailArgs]) error {
	client := <-w.clients
	sendReadyMade(client, job.Args.To, w.mail)
	w.clients <- client
	w.left.Done()
	return nil
}

// riverJobs works one job for each mail. Inserting them is not timed, as finalize is not.
func riverJobs(b baseline) time.Duration {
	ctx := context.Background()
	pool := must(pgxpool.New(ctx, b.DatabaseURL))
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	must(must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))

	worker := &mailWorker{clients: make(chan *smtp.Client, b.Workers), mail: readyMadeMail()}
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	client := must(river.NewClient(driver, &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}}, Workers: workers,
		FetchCooldown: riverFetchPause, FetchPollInterval: 10 * riverFetchPause, Logger: quiet,
	}))
	jobs := make([]river.InsertManyParams, b.Count)
	for n := range jobs {
		jobs[n].Args = mailArgs{To: address(n), Name: memberName(n)}
	}
	must(client.InsertManyFast(ctx, jobs))
	must(pool.Exec(ctx, "analyze"))
	must(pool.Exec(ctx, "checkpoint"))

	began := time.Now()
	for range b.Workers {
		worker.clients <- must(smtp.Dial(b.Addr))
	}
	worker.left.Add(b.Count)
	check(client.Start(ctx))
	worker.left.Wait()
	check(client.Stop(ctx))
	return time.Since(began)
}
