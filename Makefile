VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -s -w -X notifyctl/cmd.version=$(VERSION)

# Runs a command beside a throwaway PostgreSQL.
WITH_POSTGRES = go run ./internal/testkit/pgtest/withpostgres

# The property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: build test test-pgbouncer test-repack test-browser test-upgrade lint lint-sql demo soak bench dist clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/notifyctl .

test:
	$(WITH_POSTGRES) go test -timeout 30m $(TESTFLAGS) ./...

# Needs pgbouncer.
test-pgbouncer:
	$(WITH_POSTGRES) go test -tags pgbouncer -run PgBouncer ./internal/e2e/faults/

# Needs pg_repack.
test-repack:
	$(WITH_POSTGRES) go test -tags repack -run PgRepack ./internal/e2e/faults/

# Needs chromium.
test-browser:
	go test -tags browser ./internal/e2e/pushclient ./internal/render
	go test -tags browser -run InABrowser ./internal/e2e/notifications

# Builds each earlier release from the history, and upgrades it while it runs.
test-upgrade: bin/notifyctl-v1 bin/notifyctl-v2
	$(WITH_POSTGRES) go test -count=1 -tags upgrade ./internal/e2e/upgrade/ -releases $(CURDIR)/bin $(TESTFLAGS)

RELEASE_1 = 689f6c0
RELEASE_2 = b0063f9
bin/notifyctl-v%:
	rm -rf bin/v$* && mkdir -p bin/v$*
	git archive $(RELEASE_$*) | tar -x -C bin/v$*
	go -C bin/v$* build -o ../notifyctl-v$* .
	rm -r bin/v$*

lint: lint-sql
	scripts/lint.sh

# Needs the PostgreSQL extension plpgsql_check.
lint-sql:
	$(WITH_POSTGRES) go test -count=1 -tags lint ./sql

demo: build
	$(WITH_POSTGRES) scripts/demo.sh

soak:
	$(WITH_POSTGRES) go test -tags soak -timeout 60m -count=1 -v -run Soak ./internal/e2e/chaos/

bench: build bin/notifyctl-v2
	$(WITH_POSTGRES) -durable go -C bench run . -binary ../bin/notifyctl -version2 ../bin/notifyctl-v2 $(BENCHFLAGS)

dist: build
	scripts/dist.sh '$(VERSION)' '$(LDFLAGS)'

clean:
	rm -rf bin dist
