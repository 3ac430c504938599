// Package improving tests how a job gets better: replay, lessons and stats.
package improving

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	inbox    = "work/leads/inbox/"
	settings = "channels:\n  out: {type: file, path: sent.jsonl}\nprices:\n  agent: {input: 1000, output: 1000}\n"
	three    = "email,note\nada@example.com,pricing\nbob@example.com,trial\ncy@example.com,export\n"
)

// job is the job "leads". more may add to its input.
func job(prompt, moreInput string) string {
	return "prompt: " + prompt + "\ninput: {files: inbox/*, key: [email]" + moreInput + `}
result:
  table: leads.csv
  schema:
    type: object
    properties: {email: {type: string}, reply: {type: string}}
  send: [{channel: out, to: "{{email}}", message: "{{reply}}"}]
`
}

// greet is a model that writes "Dear customer", unless anything tells it to be brief.
func greet(r rig.Request) rig.Reply {
	greeting := "Dear customer,"
	if strings.Contains(r.Body, "brief") || r.Model == "terse" {
		greeting = "Hi,"
	}
	return submit(r, greeting+" about your "+r.Field("note"))
}

func submit(r rig.Request, reply string) rig.Reply {
	return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "reply": reply})
}

// newHome has done one run of a job.
func newHome(t *testing.T, model func(rig.Request) rig.Reply, job, export string) (*rig.Home, *rig.Model) {
	t.Parallel()
	m := rig.NewModel(t, model)
	h := rig.NewHome(t, "config.yaml", m.Config()+settings, "jobs/leads.yaml", job, inbox+"a.csv", export)
	runOK(h)
	return h, m
}

func runOK(h *rig.Home) jobs.Run {
	h.T.Helper()
	run := h.Run("leads")
	if run.Status != jobs.OK {
		h.T.Fatalf("the run ended %s: %s", run.Status, run.Reason)
	}
	return run
}

// draftFor is the id of the latest draft for the lead with this name.
func draftFor(h *rig.Home, name string) string {
	h.T.Helper()
	for _, d := range slices.Backward(h.Drafts()) {
		if d.To == name+"@example.com" {
			return d.ID
		}
	}
	h.T.Fatal("no draft for", name)
	return ""
}

// reviewThree approves Ada's draft, edits and approves Bob's, and rejects Cy's.
func reviewThree(h *rig.Home) {
	h.Write("editor", "#!/bin/sh\nsed 's/Dear customer/Hi/' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"\n")
	h.Env = append(h.Env, "EDITOR="+h.Path("editor"))
	h.Must("outbox", "edit", draftFor(h, "bob"))
	h.Must("outbox", "approve", draftFor(h, "ada"), draftFor(h, "bob"))
	h.Must("outbox", "reject", draftFor(h, "cy"), "--reason", "Too stiff")
}

func replay(h *rig.Home, args ...string) []scheduler.ReplayedItem {
	h.T.Helper()
	return rig.List[scheduler.ReplayedItem](h, append([]string{"replay", "leads"}, args...)...)
}

// bodiesDuring joins the requests that the model gets while do runs.
func bodiesDuring(m *rig.Model, do func()) string {
	before := len(m.Requests())
	do()
	var bodies []string
	for _, r := range m.Requests()[before:] {
		bodies = append(bodies, r.Body)
	}
	return strings.Join(bodies, "\n")
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%s", part, text)
		}
	}
}

func refuses(h *rig.Home, exit int, why string, args ...string) {
	h.T.Helper()
	r := h.Try(args...)
	equal(h.T, strings.Join(args, " ")+": the exit status", r.Exit, exit)
	rig.Contains(h.T, r.Stderr, why)
}

// workTree is every file and folder under work/, with each file's text.
func workTree(h *rig.Home) map[string]string {
	all := map[string]string{}
	err := filepath.WalkDir(h.Path("work"), func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		all[path] = string(text)
		return err
	})
	if err != nil {
		h.T.Fatal(err)
	}
	return all
}
