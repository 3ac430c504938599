package main

import (
	"bytes"
	"database/sql"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

//go:embed year.sql
var fillYear string

// The channel paced has its next slot far off, so its approved drafts stay in their queue.
const yearSettings = `model: {default: m, base_url: %q}
scheduler: {retention: 400d}
channels:
  mail: {type: file, path: sent.jsonl}
  paced: {type: file, path: paced.jsonl, slots: %q}
`

const yearJob = `prompt: Score this lead, and answer it.
tools: []
input: {files: inbox/*, key: [id], contact: [email], max: 1000, concurrency: 4}
result:
  schema: {type: object, properties: {score: {type: integer}, reply: {type: string}}, required: [score, reply]}
  send:
    - {channel: mail, to: sales@example.com, subject: Your enquiry, message: "{{reply}}", remind: {after: 3d, times: 1, prompt: Remind them.}}
`

// year is what a reviewer, a night's run and the sender meet after a year of leads.
func year() { withItems(size(100_000, 1000)) }

// tenfold is year with ten times the data.
func tenfold() { withItems(size(1_000_000, 2000)) }

func withItems(items int) {
	server := model(func([]byte) string { return toolCall(0, "submit_result", `{"score":5,"reply":"Thank you."}`) })
	defer server.Close()

	home := newFullHome(server.URL, items)
	defer os.RemoveAll(home.dir)
	megabytes := must(os.Stat(filepath.Join(home.dir, "state.db"))).Size() >> 20
	row("ledger", "%d items, %d contacts, %d waiting drafts, %d MiB", items, items/2, items/10, megabytes)
	home.measure()
}

// fullHome is a home whose job leads has worked for a long time.
type fullHome struct {
	dir, address string
	items        int
	daemon       int // its process id
}

func newFullHome(modelURL string, items int) *fullHome {
	h := &fullHome{dir: newDir(), address: fmt.Sprint("127.0.0.1:", freePort()), items: items}
	write(h.dir, "config.yaml", fmt.Sprintf(yearSettings, modelURL, farOff()))
	write(h.dir, "jobs/leads.yaml", yearJob)
	write(h.dir, ".env", "NIGHTJAR_TOKEN="+token+"\n")
	write(h.dir, "work/leads/inbox/first.csv", "Id,Email,Message\nfirst,first@example.com,Hello\n")
	h.run("run", "leads")

	db := must(sql.Open("sqlite3", filepath.Join(h.dir, "state.db")+"?_sync=OFF&_journal_mode=OFF&_cache_size=-1000000"))
	db.SetMaxOpenConns(1) // a temporary table belongs to its connection
	must(db.Exec("CREATE TEMP TABLE given AS SELECT ? AS items, ? AS now", items, time.Now().UnixMicro()))
	must(db.Exec(fillYear))
	check(db.Close())
	return h
}

func (h *fullHome) run(args ...string) string { return output(nightjar().command(h.dir, args...)) }

func (h *fullHome) measure() {
	cmd := nightjar().command(h.dir, "daemon", "--listen", h.address)
	began := time.Now()
	defer serve(cmd)()
	h.daemon = cmd.Process.Pid
	until("the daemon is ready", 20*time.Millisecond, func() bool { return isReady(h.dir, 1) })
	row("daemon", "%s until ready", ms(time.Since(began)))
	until("the dashboard answers", 20*time.Millisecond, func() bool { return getPage(h.address, "/healthz") == nil })

	rare := fmt.Sprintf("lead%d@example", h.items/2-1)
	for _, command := range []string{
		"outbox list", "outbox list --limit 50", "outbox list --status approved --limit 50",
		"items leads --search " + rare, "items leads --search quote --limit 25", "stats leads", "report",
	} {
		h.time(command, func(int) { h.run(strings.Fields(command)...) })
	}
	for _, path := range []string{
		"outbox/cards?limit=20", "outbox/cards?limit=20&search=" + rare, "outbox/cards?limit=20&search=quote", "outbox/cards/held",
		"jobs/leads/items?limit=25", "jobs/leads/items?limit=25&search=" + rare, "jobs/leads/stats", "night",
	} {
		h.time("GET "+path, func(int) { check(getPage(h.address, "/api/v1/"+path)) })
	}

	var drafts [][]string // by round
	var runs []string
	h.time("a run of 100 leads from known contacts", func(round int) { runs = append(runs, h.night(round)) })
	for _, run := range runs {
		drafts = append(drafts, h.draftsOf(run))
	}
	h.time("approving its 100 drafts, until all are sent", func(round int) { h.send(drafts[round], round) })
}

// time prints the median of some rounds, and the mean CPU time of the commands and the daemon in one.
func (h *fullHome) time(what string, do func(round int)) {
	took := make([]time.Duration, size(5, 1))
	before := childrenCPU() + cpu(h.daemon)
	for round := range took {
		took[round] = timed(func() { do(round) })
	}
	used := childrenCPU() + cpu(h.daemon) - before
	row(ms(median(took)), "%10s of CPU  %s", ms(used/time.Duration(len(took))), what)
}

const leadsANight = 100

// night gives the job new leads, runs it, and returns the run's id.
func (h *fullHome) night(round int) string {
	text := "Id,Email,Message\n"
	for i := round * leadsANight; i < (round+1)*leadsANight; i++ {
		text += fmt.Sprintf("new%d,lead%d@example.com,One more question\n", i, i+1)
	}
	write(h.dir, fmt.Sprintf("work/leads/inbox/night%d.csv", round), text)

	var run jobs.Run
	check(json.Unmarshal([]byte(h.run("run", "leads", "--json")), &run))
	if run.Items.Done != leadsANight {
		check(fmt.Errorf("the run did %d of %d items", run.Items.Done, leadsANight))
	}
	return run.ID
}

func (h *fullHome) draftsOf(run string) (ids []string) {
	for line := range strings.Lines(h.run("outbox", "list", "--run", run, "--json")) {
		var d jobs.Draft
		check(json.Unmarshal([]byte(line), &d))
		ids = append(ids, d.ID)
	}
	return ids
}

// send approves a night's drafts, and waits for the daemon to send them.
func (h *fullHome) send(drafts []string, round int) {
	h.run(append([]string{"outbox", "approve"}, drafts...)...)
	until("the drafts are sent", 5*time.Millisecond, func() bool {
		sent, _ := os.ReadFile(filepath.Join(h.dir, "sent.jsonl")) // missing until the first
		return bytes.Count(sent, []byte("\n")) >= (round+1)*leadsANight
	})
}
