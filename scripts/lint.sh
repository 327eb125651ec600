#!/usr/bin/env bash
# Vets and lints every module. Installs the pinned golangci-lint under bin/
# unless that very version is at hand.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.16.0
PATH=$PWD/bin:$PATH:$(go env GOPATH)/bin
if [[ $(golangci-lint version --short 2>/dev/null) != "$version" ]]; then
  GOBIN=$PWD/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi

for module in go.mod */go.mod; do
  [[ -f $module ]] || continue
  (
    cd "$(dirname "$module")"
    go vet -tags browser,lint,pgbouncer,repack,soak,upgrade ./...
    golangci-lint run ./...
  )
done
