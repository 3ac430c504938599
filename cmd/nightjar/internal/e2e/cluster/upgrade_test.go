package cluster

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// releasedHome is a copy of a home that f6b1ae3 wrote; testdata/write-drafts-format-1.sh says how.
// Its rate is lifted, and its channels that failed now work, so that any resend would show.
func releasedHome(t *testing.T) *rig.Home {
	h := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "home")}
	if err := os.CopyFS(h.Dir, os.DirFS("testdata/drafts-format-1")); err != nil {
		t.Fatal(err)
	}

	settings, _, _ := strings.Cut(h.Read("config.yaml"), "channels:")
	settings += "channels:\n"
	for _, name := range []string{"out", "hourly", "refuses", "dies", "hangs"} {
		settings += "  " + name + ": {type: file, path: sent.jsonl}\n"
	}
	h.Write("config.yaml", settings)
	return h
}

func TestFormat1OpensWithDraftsInEveryState(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { checkUpgrade(t, releasedHome(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		server := newPostgres(t, "-F")
		h := releasedHome(t)
		db, err := sql.Open("pgx", server.url)
		if err == nil {
			defer db.Close()
			// The killed sender's lease has run out long ago, and the server need not wait for it.
			_, err = db.Exec(h.Read("postgres.sql") + "DELETE FROM public.owners")
		}
		if err == nil {
			err = os.Remove(h.Path("state.db"))
		}
		if err != nil {
			t.Fatal(err)
		}

		h.Write("config.yaml", h.Read("config.yaml")+server.config())
		checkUpgrade(t, h)
	})
}

func checkUpgrade(t *testing.T, h *rig.Home) {
	// The first seven expired. The others' messages name their states.
	checkStates := func(changed map[string]jobs.DraftStatus) {
		t.Helper()
		drafts := h.Drafts()
		if len(drafts) != 14 {
			t.Fatalf("there are %d drafts, want 14", len(drafts))
		}
		for i, d := range drafts {
			want, isChanged := changed[d.Message]
			switch {
			case i < 7:
				want = jobs.DraftExpired
			case !isChanged:
				want = jobs.DraftStatus(d.Message)
			}
			if d.Status != want || len(d.History) == 0 || (d.SentAt != nil) != (want == jobs.DraftSent) {
				t.Errorf("the draft %q is %s, want %s; sent at %v, with the history %v", d.Message, d.Status, want, d.SentAt, d.History)
			}
		}
	}
	checkStates(map[string]jobs.DraftStatus{"sending": jobs.DraftUnknown})

	// The copy has a new time, so the file is read again. Its row with N/A was stored under that key.
	if run := h.Run("leads"); run.Reason != "nothing new" {
		t.Errorf("the first run ended %s (%s), with %+v", run.Status, run.Reason, run.Items)
	}
	checkStates(map[string]jobs.DraftStatus{"sending": jobs.DraftUnknown, "approved": jobs.DraftSent})
	if sent := rig.Lines[jobs.Draft](t, h.Read("sent.jsonl")); len(sent) != 1 || sent[0].Message != "approved" {
		t.Errorf("only the approved draft may leave, and these did: %+v", sent)
	}

	h.Must("outbox", "approve", "--all")
	h.Must("outbox", "retry", "--all")
	checkStates(map[string]jobs.DraftStatus{"sending": jobs.DraftUnknown, "approved": jobs.DraftSent, "held": jobs.DraftSent, "failed": jobs.DraftSent})
	if runs := h.Runs("leads"); len(runs) != 3 {
		t.Errorf("there are %d runs, want 3", len(runs))
	}
}
