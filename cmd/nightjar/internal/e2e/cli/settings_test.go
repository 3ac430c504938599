package cli

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADaemonTakesANewKeyByItself(t *testing.T) {
	t.Parallel()
	var authorization atomic.Value
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}]}`))
	}))
	defer model.Close()
	h := rig.NewHome(t,
		"config.yaml", "model: {default: agent, base_url: '"+model.URL+"'}",
		"jobs/ask.yaml", "prompt: Say something.\n")
	daemon := h.Daemon()

	inPlace := func(name, text string) { must(t, os.WriteFile(h.Path(name), []byte(text), 0o600)) }
	edits := []struct {
		how   string
		apply func(text string)
	}{
		{"created", func(text string) { inPlace(".env", text) }},
		{"written-in-place", func(text string) { inPlace(".env", text) }},
		{"replaced", func(text string) { h.Write(".env", text) }},
		{"moved-aside-and-written-anew", func(text string) {
			must(t, os.Rename(h.Path(".env"), h.Path(".env~")))
			inPlace(".env", text)
		}},
		{"made-a-link", func(text string) {
			h.Write("secrets/env", text)
			must(t, os.Remove(h.Path(".env")))
			must(t, os.Symlink(h.Path("secrets/env"), h.Path(".env")))
		}},
		{"replaced-behind-the-link", func(text string) { h.Write("secrets/env", text) }},
	}
	for i, edit := range edits {
		edit.apply("OPENAI_API_KEY=key-" + edit.how + "\n")
		rig.Until(t, "it reloads after .env was "+edit.how, func() bool { return len(h.Events("reloaded")) > i })

		h.Must("trigger", "ask")
		rig.Until(t, "the run ends", func() bool { return len(h.Events("run_end")) > i })
		same(t, authorization.Load(), any("Bearer key-"+edit.how))
	}

	inPlace(".env", "OPENAI_API_KEY=\"half typed\n")
	daemon.Await("the last good settings stay in force")
}

func TestReadingNeedsNeitherTheSecretsNorAWritableHome(t *testing.T) {
	t.Parallel()
	h := leadsHome(t, 2, hello)
	run := h.Run("leads")
	draft := h.Drafts()[0].ID
	h.Write("config.yaml", "model: {default: agent, base_url: '${MODEL_URL}/v1'}\n"+
		`channels: {mail: {type: email, host: "${SMTP_HOST}", from: "Sales <${FROM}>", to: ["${OPS}"]}}`)
	fails(h, 2, "run|leads", "is not set")
	fails(h, 2, "outbox|approve|"+draft, "Nothing was approved")

	backup := filepath.Join(t.TempDir(), "copy.db")
	setModes(t, h.Dir, 0o555, 0o444) // root writes regardless, so as root this tests only the variables
	t.Cleanup(func() { setModes(t, h.Dir, 0o755, 0o644) })
	for _, args := range [][]string{
		{"report"}, {"jobs"}, {"next", "@daily"}, {"runs"}, {"show", run.ID}, {"items", "leads"},
		{"outbox", "list"}, {"outbox", "show", draft}, {"findings"}, {"logs"}, {"nodes"},
		{"verify", "status"}, {"hooks", "list"}, {"plugins", "list"}, {"approvals", "check", "--", "ls"},
		{"backup", backup},
	} {
		h.Must(args...)
	}
}

func setModes(t *testing.T, dir string, folders, files fs.FileMode) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(path, folders)
		}
		return os.Chmod(path, files)
	}))
}

func TestOnlyRealSecretsAreMaskedInWhatIsDelivered(t *testing.T) {
	t.Parallel()
	const company = "Rotaleaf Software 2000"
	const password = "synthetic-pass-4711"
	h := rig.NewHome(t,
		"config.yaml", channels,
		".env", "COMPANY=\""+company+"\"\nSMTP_PASSWORD="+password+"\n",
		"jobs/news.yaml", "script: echo $COMPANY $SMTP_PASSWORD /sk-hynix-posts-record-profit\nno_agent: true\ndeliver: [mail]\n")
	h.Run("news")

	rig.Contains(t, h.Read("sent.jsonl"), company+" [REDACTED] /sk-hynix-posts-record-profit")
	for _, value := range []string{company, password} {
		if strings.Contains(h.Read("logs/events.jsonl"), value) {
			t.Errorf("the log has %q, from .env", value)
		}
	}
}
