#!/usr/bin/env bash
# From a contact file to sent mail, written to .eml files. Run it as `make demo`.
set -euo pipefail

# Only the throwaway database, and none of your own settings: nothing real is touched.
export DATABASE_URL=${NOTIFY_TEST_DATABASE_URL:?run this as: make demo}
unset "${!NOTIFY_@}" "${!RESEND_@}"

PATH=$(cd "$(dirname "$0")/.." && pwd)/bin:$PATH
cd "$(mktemp -d /tmp/notifyctl-demo.XXXXXX)"
mkdir mail

step() { printf '\n# %s\n' "$1"; }
# Prints a command as you would type it, then runs it.
run() {
  local word line='$'
  for word; do
    if [[ $word == *' '* ]]; then line+=" '$word'"; else line+=" $word"; fi
  done
  echo "$line" >&2
  "$@"
}
json_field() { sed -nE "s/.*\"$1\": *\"?([^\",}]+).*/\1/p"; }

step "Make a secret key and the schema. Mail goes to files here, not to Resend."
run notifyctl init
run export NOTIFY_ENV_FILE=notifyctl.env NOTIFY_MAILER="file://$PWD/mail" NOTIFY_FROM='Demo <hello@club.example>'
run notifyctl migrate

step "A large tenant imports 500 members."
{
  echo 'First name,Last name,E-mail'
  for n in {1..500}; do echo "Member$n,Example,member$n@example.org"; done
} >members.csv
run notifyctl contact import members.csv --tenant club --group members

step "It writes to them in Markdown, and checks who would get it."
cat >closed.md <<'MARKDOWN'
---
tenant: club
subject: The workshop is closed on Friday
groups: [members]
---
Hello {{or .first_name "there"}},

The workshop is **closed on Friday**. See [your bookings](https://club.example/bookings?member={{.email}}).
MARKDOWN
run cat closed.md
run notifyctl batch preview --file closed.md

step "Finalizing queues the batch, if the audience is still what was expected."
batch=$(run notifyctl batch create --file closed.md --json | json_field id)
run notifyctl batch finalize "$batch" --expect-count 500

step "A small tenant queues one mail, behind those 500."
run notifyctl send --tenant bakery --email ada@example.org --subject 'Your order is ready' --body 'Pick it up before six.'

step "Tenants take turns, so it is among the first four to leave."
run notifyctl drain --limit 4
run notifyctl delivery list --tenant bakery

step "Cron would run this each minute."
run notifyctl drain
run notifyctl batch show "$batch"

mails=(mail/*.eml)
printf '\nThe %d .eml files are in %s/mail\n' "${#mails[@]}" "$PWD"
