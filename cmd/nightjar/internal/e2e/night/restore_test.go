package night

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestAWholeHomeIsSavedUnderADaemonAndRestored(t *testing.T) {
	t.Parallel()
	// The receiver never answers, so the first draft stays sending, and the rate keeps the others approved.
	receiver := rig.NewReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	model := rig.NewModel(t, qualify)
	h := rig.NewHome(t,
		"config.yaml", model.Config()+"channels: {out: {type: webhook, rate: 1/h, timeout: 10m, url: \""+receiver.URL+"\"}}\n",
		".env", "CRM_TOKEN=synthetic-value\n",
		"scripts/tool.sh", "#!/bin/sh\necho restored\n",
		"jobs/tool.yaml", "no_agent: true\nscript: tool.sh\n",
		"jobs/leads.yaml", batchJob+"  send: [{channel: out, message: hello}]\n",
		"work/leads/inbox/a.csv", leads(0, 3))
	h.Run("leads")
	daemon := h.Daemon()
	h.Must("outbox", "approve", "--all")
	rig.Until(t, "a draft is being sent", func() bool { return len(receiver.Bodies()) == 1 })

	saved := filepath.Join(t.TempDir(), "home.tar.gz")
	h.Must("backup", "--all", saved)
	daemon.Kill()
	if refused := h.Try("restore", saved); refused.Exit != 2 || !strings.Contains(refused.Stderr, "not empty") {
		t.Errorf("a restore over the home gave %+v", refused)
	}

	restored := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "new")}
	rig.Contains(t, restored.Try("restore", saved).Stderr, "may have left")
	count := map[jobs.DraftStatus]int{}
	for _, d := range restored.Drafts() {
		count[d.Status]++
	}
	if count[jobs.DraftHeld] != 2 || count[jobs.DraftUnknown] != 1 {
		t.Errorf("the drafts are %v; want two held and one unknown", count)
	}

	if got := restored.Read(".env"); got != h.Read(".env") {
		t.Errorf(".env holds %q", got)
	}
	rig.Contains(t, restored.Run("tool").Output, "restored")
	want(t, restored.Run("leads"), jobs.Skipped, "nothing new")
	if sent := len(receiver.Bodies()); sent != 1 {
		t.Errorf("%d drafts have arrived, want only the first", sent)
	}
}

func TestARestoreThatWasKilledCanBeRepeated(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "jobs/tick.yaml", tick, "work/tick/notes", "kept")
	saved := filepath.Join(t.TempDir(), "home.tar.gz")
	h.Must("backup", "--all", saved)
	archive, err := os.Open(saved)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()

	// The archive comes through a pipe that is never closed, so the restore stops before its last check.
	restored := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "new")}
	cmd := restored.Command("restore", "/dev/stdin")
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = archive.WriteTo(pipe)
	}
	if err != nil {
		t.Fatal(err)
	}
	rig.Until(t, "the jobs are unpacked", func() bool { return restored.Read(".restoring/jobs/tick.yaml") != "" })
	_ = cmd.Process.Kill()
	_ = cmd.Wait()

	if restored.Read("jobs/tick.yaml") != "" {
		t.Error("the half-restored home has a job")
	}
	restored.Must("restore", saved)
	if got := restored.Read("work/tick/notes"); got != "kept" {
		t.Errorf("the workdir's file holds %q", got)
	}
}
