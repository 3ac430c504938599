#!/usr/bin/env bash
# Has the release f6b1ae3 write the ledgers in drafts-format-1, with a draft in every
# state: bash write-drafts-format-1.sh RELEASE_BINARY EMPTY_POSTGRES_URL
set -euo pipefail
binary=$1
fixture=$(cd "$(dirname "$0")/drafts-format-1" && pwd)

# Each draft's message names the state that it is to end in.
write() {
	export NIGHTJAR_HOME=$(mktemp -d)
	cp -r "$fixture"/{config.yaml,replies.yaml,jobs,work} "$NIGHTJAR_HOME"
	cd "$NIGHTJAR_HOME"
	rm -f work/leads/leads.csv
	echo "$1" >>config.yaml
	id() { "$binary" outbox list --json | jq -r "select(.message == \"$1\") | .id"; }

	# The second run makes the first one's drafts expire.
	printf 'email,note\nann@example.com,first\n' >work/leads/inbox/leads.csv
	"$binary" run leads
	printf 'email,note\nann@example.com,second\nN/A,no address\n' >work/leads/inbox/leads.csv
	"$binary" items skip leads n/a
	"$binary" run leads

	"$binary" outbox reject "$(id rejected)"
	for state in sent failed unknown approved; do
		"$binary" outbox approve "$(id $state)" || true
	done
	"$binary" outbox approve "$(id sending)" &
	until [ -e hanging ]; do sleep 0.1; done
	kill -9 $!
	wait || true
}

write ''
python3 -c 'import sqlite3; sqlite3.connect("state.db").execute("PRAGMA wal_checkpoint(TRUNCATE)")'
cp state.db "$fixture"
cp -r work "$fixture"

write "database: {url: \"$2\", node: old}"
pg_dump --no-owner --inserts --table='public.*' "$2" | grep -v '^--\|^$\|^\\' >"$fixture/postgres.sql"
