package workflows

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// TestExamplesOnARealModel runs the shipped jobs, changed only in their timeouts,
// against the server in NIGHTJAR_TEST_MODEL_URL. docs/providers.md has the recipe.
func TestExamplesOnARealModel(t *testing.T) {
	address := os.Getenv("NIGHTJAR_TEST_MODEL_URL")
	if address == "" {
		t.Skip("needs a model server; set NIGHTJAR_TEST_MODEL_URL, such as http://127.0.0.1:8080/v1")
	}
	for _, example := range []struct {
		job, table string
		leastRows  int
		grounded   []string
	}{
		{"crm-intake", "leads.csv", 4, []string{"email", "phone"}},
		{"content-repurposing", "posts.csv", 1, []string{"link"}},
	} {
		t.Run(example.job, func(t *testing.T) {
			t.Parallel()
			settings := fmt.Sprintf("model: {default: local, base_url: %q, timeout: 30m, max_concurrency: 4, max_tokens: 800}\n", address)
			h := rig.NewHome(t, "config.yaml", settings)
			h.Must("init", "--example", example.job)
			file := "jobs/" + example.job + ".yaml"
			h.Write(file, regexp.MustCompile(`timeout: \w+`).ReplaceAllString(h.Read(file), "timeout: 2h"))

			began := time.Now()
			runWithNoDeadline(t.Context(), h, example.job)
			r := h.Runs(example.job)[0]
			t.Logf("%s after %s: %+v, %d tokens in, %d out; %s", r.Status, time.Since(began).Round(time.Second), r.Items, r.Usage.InputTokens, r.Usage.OutputTokens, r.Reason)
			if testing.Verbose() {
				t.Log(h.Must("show", r.ID))
			}

			if rows := len(readCSV(h, "work/"+example.job+"/"+example.table)) - 1; rows < example.leastRows {
				t.Errorf("the table has %d rows, want at least %d", rows, example.leastRows)
			}
			for _, item := range rig.List[jobs.Item](h, "items", example.job, "--status", "done") {
				checkNothingInvented(t, item, example.grounded)
			}
			if len(h.Drafts()) == 0 {
				t.Error("no draft waits in the outbox")
			}
			for _, d := range h.Drafts() {
				t.Logf("draft for %s on %s, untraced %q:\n%s\n%s%s", d.Item, d.Channel, d.Untraced, d.Subject, d.Message, d.Data)
				equal(t, d.Status, jobs.DraftHeld)
			}
		})
	}
}

// runWithNoDeadline outlasts the rig's limit on a command, as a model on a CPU does.
func runWithNoDeadline(ctx context.Context, h *rig.Home, job string) {
	limited := h.Command("run", job)
	cmd := exec.CommandContext(ctx, limited.Path, limited.Args[1:]...)
	cmd.Env = limited.Env
	_ = cmd.Run() // a run in which one item failed exits 1, and the caller reads its record
}

func checkNothingInvented(t *testing.T, item jobs.Item, properties []string) {
	t.Helper()
	plain := func(text string) string {
		return strings.ToLower(regexp.MustCompile(`[\s()+-]`).ReplaceAllString(text, ""))
	}
	var values map[string]any
	if err := json.Unmarshal(item.Result, &values); err != nil {
		t.Fatal(err)
	}
	for _, name := range properties {
		if value := fmt.Sprint(values[name]); !strings.Contains(plain(fmt.Sprint(item.Fields)), plain(value)) {
			t.Errorf("%s has the %s %q, which is not in the item", item.Key, name, value)
		}
	}
}
