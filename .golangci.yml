version: "2"

run:
  build-tags: [browser, lint, pgbouncer, repack, soak, upgrade]
  relative-path-mode: cfg
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - unconvert
  exclusions:
    presets:
      - std-error-handling # Close, Flush, os.Remove and fmt.Fprint
  settings:
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF*]
    # Imports point one way: cmd -> drain -> store, channels; store -> sql.
    depguard:
      rules:
        postgresql:
          files:
            - $all
            - "!$test"
            - "!${base-path}/store/**"
            - "!${base-path}/internal/testkit/pgtest/**"
            - "!${base-path}/internal/testkit/apptest/**"
            - "!${base-path}/bench/**"
          deny:
            - {pkg: github.com/jackc/pgx, desc: only store talks to PostgreSQL}
            - {pkg: database/sql, desc: only store talks to PostgreSQL}
        drain:
          files: ["${base-path}/drain/**", "!$test"]
          deny:
            - {pkg: notifyctl/channels/, desc: "drain knows the Sender contract, not its providers"}
            - {pkg: notifyctl/store$, desc: "a drain may call only store/queue"}
            - {pkg: notifyctl/cmd, desc: "cmd imports drain, not the reverse"}
        store:
          files: ["${base-path}/store/**", "!$test"]
          deny:
            - {pkg: notifyctl/channels, desc: store knows nothing about sending}
            - {pkg: notifyctl/drain, desc: "drain imports store, not the reverse"}
            - {pkg: notifyctl/cmd, desc: "cmd imports store, not the reverse"}
        channels:
          files: ["${base-path}/channels/**", "!$test"]
          deny:
            - {pkg: notifyctl/store, desc: channels know nothing about storage}
            - {pkg: notifyctl/drain, desc: "drain imports channels, not the reverse"}
            - {pkg: notifyctl/cmd, desc: "cmd imports channels, not the reverse"}
        render:
          files: ["${base-path}/internal/render/**", "!$test"]
          deny:
            - {pkg: notifyctl/store, desc: rendering knows nothing about storage}
            - {pkg: notifyctl/channels, desc: rendering knows nothing about sending}
        compose:
          files: ["${base-path}/internal/compose/*.go", "!$test"]
          deny:
            - {pkg: notifyctl/store$, desc: "a drain composes, and may call only store/queue"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
