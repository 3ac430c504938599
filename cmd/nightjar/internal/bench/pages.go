package main

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"
)

// fillNights spreads ?1 runs of 100 jobs over the ?3 seconds before ?2. One in 51
// failed, one in 20 has a finding, and one in 100 a held draft.
var fillNights = []string{
	`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
	INSERT INTO runs (id, job, cause, status, slot, scheduled_at, started_at, ended_at, output, done, input_tokens, output_tokens, usd)
	SELECT lower(hex(randomblob(8))), 'job' || (i % 100), 'schedule', CASE WHEN i % 51 = 0 THEN 'failed' ELSE 'ok' END, at, at, at, at + 1000, hex(randomblob(100)), 3, 900, 90, 0.001
	FROM (SELECT i, (?2 - ?3) * 1000000 + i * (?3 * 1000000 / ?1) AS at FROM n)`,
	`INSERT INTO steps (run, item, at, kind, text, data) SELECT id, '', ended_at, 'assistant', output, '{}' FROM runs`,
	`INSERT INTO steps (run, item, at, kind, text, data) SELECT id, '', ended_at, 'finding', 'Too long.',
	'{"verifier":"default","severity":"note","finding":"Too long.","evidence":"a","accepted":true}' FROM runs WHERE seq % 20 = 0`,
	`INSERT INTO drafts (id, kind, job, run, item, channel, recipient, subject, message, data, in_reply_to, finding, status, reason, created_at, expires_at)
	SELECT id, 'message', job, id, '', 'crm', '', '', output, '', '', '', 'held', '', ended_at, 2 * ended_at FROM runs WHERE seq % 100 = 0`,
}

const token = "0123456789abcdef"

func getPage(address, path string) error {
	req := must(http.NewRequest(http.MethodGet, "http://"+address+path, nil))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body := must(io.ReadAll(resp.Body))
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, body)
	}
	return nil
}

// pages times the report, and the requests of each page of the dashboard, on a full ledger.
func pages() {
	for _, days := range []int{90, 1} {
		pagesOver(days)
	}
}

func pagesOver(days int) {
	c := nightjar()
	dir := newDir()
	n := size(100_000, 1000)
	address := fmt.Sprint("127.0.0.1:", freePort())
	c.prepare(dir, 100, farOff(), "true")
	write(dir, ".env", "NIGHTJAR_TOKEN="+token+"\n")
	output(c.command(dir, "run", "job0"))
	db := must(sql.Open("sqlite3", filepath.Join(dir, "state.db")))
	must(db.Exec(fillNights[0], n, time.Now().Unix()-10, days*24*3600-600))
	for _, statement := range fillNights[1:] {
		must(db.Exec(statement))
	}

	var run string
	check(db.QueryRow("SELECT id FROM runs ORDER BY seq DESC").Scan(&run))
	check(db.Close())

	defer serve(c.command(dir, "daemon", "--listen", address))()
	get := func(path string) error { return getPage(address, path) }
	until("the dashboard answers", 50*time.Millisecond, func() bool { return get("/healthz") == nil })
	measure := func(name string, f func()) {
		took := make([]time.Duration, size(11, 1))
		for i := range took {
			took[i] = timed(f)
		}
		row(name, "%s, with %d runs in %dd", ms(median(took)), n, days)
	}

	measure("report", func() { output(c.command(dir, "report")) })
	measure("metrics", func() { check(get("/metrics")) })
	for _, page := range [][2]string{
		{"Night", "night runs/open"}, {"Outbox", "jobs?limit=1000 outbox/channels outbox/cards?limit=20"}, {"Runs", "jobs?limit=1000 runs?status=timeout runs"},
		{"Run", "runs/" + run + " jobs/job0 runs/" + run + "/steps?limit=1000"}, {"Jobs", "jobs"}, {"Job", "jobs/job0 runs?job=job0"},
		{"Findings", "jobs?limit=1000 findings?since=7d findings?since=7d&severity=blocker"},
	} {
		measure(page[0], func() {
			for path := range strings.FieldsSeq(page[1]) {
				check(get("/api/v1/" + path))
			}
		})
	}
}
