package cli

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

const root = "../../../../../"

// deniedHome has the job push, whose one call is denied.
func deniedHome(t *testing.T, settings string) *rig.Home {
	model := rig.NewModel(t, rig.Script(rig.Use("terminal", rig.Args{"command": "git push --force"}), rig.Say("I could not.")))
	return rig.NewHome(t, "config.yaml", model.Config()+settings, "jobs/push.yaml", "prompt: Push.")
}

func TestFollowAcrossRotations(t *testing.T) {
	t.Parallel()
	h := deniedHome(t, "logs: {max_size_mb: 0.002, keep: 3}")
	events, findings := h.Start("logs", "--follow", "--json", "--event", "run_end"), h.Start("findings", "-f", "--json")
	runs := 0
	for ; runs < 3 || h.Read("logs/verify.push.rules.jsonl.2") == ""; runs++ {
		id := h.Run("push").ID
		events.Await(`"id":"` + id)
		findings.Await(`"run":"` + id)
	}
	for _, p := range []*rig.Process{events, findings} {
		p.Stop()
		same(t, len(rig.Lines[any](t, p.Output())), runs)
	}
	same(t, len(rig.List[any](h, "findings", "--severity", "caution", "--job", "push")), runs)
	same(t, len(rig.List[any](h, "findings", "--severity", "blocker")), 0)
	same(t, len(rig.List[any](h, "findings", "--run", h.Runs("push")[0].ID[:8])), 1)
	fails(h, 0, "logs|--since|1h", "--since reaches past what is kept")
	fails(h, 0, "findings|--since|1h", "verify.push.rules.jsonl has rotated")
	same(t, h.Try("logs").Stderr, "")
}

func TestProcessesShareTheLogs(t *testing.T) {
	t.Parallel()
	const processes, items, limit = 3, 20, 1 << 13
	h := leadsHome(t, items, hello)
	h.Write("config.yaml", h.Read("config.yaml")+fmt.Sprintf("logs: {max_size_mb: %v, keep: 100}", float64(limit)/(1<<20)))
	var all []*rig.Process
	for i := range processes {
		h.Write(fmt.Sprintf("jobs/j%d.yaml", i), leadsJob+"workdir: work/leads")
		all = append(all, h.Start("run", fmt.Sprint("j", i)))
	}
	for _, p := range all {
		same(t, p.Wait(), 0)
	}
	files, _ := filepath.Glob(h.Path("logs/events.jsonl*"))
	ids, lines := map[any]bool{}, 0
	for _, file := range files {
		text := h.Read("logs/" + filepath.Base(file))
		if len(text) > limit {
			t.Errorf("%s has %d bytes", file, len(text))
		}
		for _, event := range rig.Lines[map[string]any](t, text) {
			ids[event["id"]], lines = true, lines+1
		}
	}
	same(t, len(files) > processes, true)
	same(t, len(ids), lines)
	same(t, len(rig.List[any](h, "logs", "--event", "item_end")), processes*items)
}

// logManual is docs/logs.md and its schema, with the schema of each event's own fields.
func logManual(t *testing.T) (page string, schema *jsonschema.Schema, events map[any]*jsonschema.Schema) {
	text, _ := os.ReadFile(root + "docs/logs.md")
	raw, _ := os.ReadFile(root + "docs/schemas/log.json")
	if err := json.Unmarshal(raw, &schema); err != nil {
		t.Fatal(err)
	}
	events = map[any]*jsonschema.Schema{}
	for _, rule := range schema.Defs["event"].AllOf {
		for _, name := range rule.If.Properties["event"].Enum {
			events[name] = rule.Then
		}
	}
	return string(text), schema, events
}

// eventsInCode finds the names that are handed to the journal as literals.
func eventsInCode(t *testing.T) []string {
	names := []string{"logs_lost", "draft", "send"} // those that are not
	for _, action := range []string{"approve", "reject", "retry", "edit", "hold", "arrived", "expire"} {
		names = append(names, "draft_"+action)
	}
	argument := map[string]int{"Event": 1, "Say": 1, "Log": 1, "Fault": 0}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok {
				if method, ok := call.Fun.(*ast.SelectorExpr); ok {
					if i, logs := argument[method.Sel.Name]; logs && len(call.Args) > i+1 {
						if name, ok := call.Args[i].(*ast.BasicLit); ok {
							names = append(names, strings.Trim(name.Value, `"`))
						}
					}
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestEveryEventIsDocumented(t *testing.T) {
	t.Parallel()
	page, _, events := logManual(t)
	for _, name := range eventsInCode(t) {
		_, row, found := strings.Cut(page, "| `"+name+"`")
		if !found {
			_, row, found = strings.Cut(page, "`, `"+name+"`")
		}
		if !found || events[name] == nil {
			t.Errorf("add the event %s to docs/logs.md and docs/schemas/log.json", name)
			continue
		}
		row, _, _ = strings.Cut(row, "\n")
		for field := range events[name].Properties {
			if field != "message" && !strings.Contains(row, "`"+field+"`") {
				t.Errorf("docs/logs.md lacks the field %s of %s", field, name)
			}
		}
		delete(events, name)
	}
	for name := range events {
		t.Errorf("nothing writes the event %s", name)
	}
}

// busyNight leaves lines of every shape in the logs.
func busyNight(t *testing.T) *rig.Home {
	h := leadsHome(t, 2, hello)
	other := deniedHome(t, "")
	h.Write("config.yaml", h.Read("config.yaml")+"providers:\n  other: "+strings.Replace(other.Read("config.yaml"), "model: {default: agent, ", "{", 1)+
		"hooks: {post_tool_call: [/bin/true]}\n")
	h.Write("jobs/push.yaml", "prompt: Push.\nmodel: other/m\nverifier: {enabled: true, gate_enabled: true}")
	h.Write("jobs/bad.yaml", "?")
	daemon := h.Daemon()
	h.Must("trigger", "push")
	daemon.Await("ended blocked")
	daemon.Stop()
	h.Run("leads")
	h.Must("outbox", "reject", h.Drafts()[0].ID)
	h.Must("outbox", "approve", "--all")
	return h
}

func TestRealLinesMatchTheSchema(t *testing.T) {
	t.Parallel()
	h := busyNight(t)
	_, schema, events := logManual(t)
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var seen string
	for file, kind := range map[string]string{"events": "event", "verify.push.rules": "finding", "verify.push.default": "finding", "gate.push": "gate"} {
		for _, line := range rig.Lines[map[string]any](t, h.Read("logs/"+file+".jsonl")) {
			seen += fmt.Sprint(" ", file, ":", line["event"], " ")
			if err := resolved.Validate(line); err != nil {
				t.Errorf("%v in %v", err, line)
			}
			for field := range line {
				if !slices.ContainsFunc([]*jsonschema.Schema{schema, schema.Defs[kind], events[line["event"]]}, func(s *jsonschema.Schema) bool {
					return s != nil && s.Properties[field] != nil
				}) {
					t.Errorf("docs/schemas/log.json lacks the field %s of %v", field, line)
				}
			}
			if delete(line, "status"); line["event"] == "run_end" && resolved.Validate(line) == nil {
				t.Error("the schema takes a run_end with no status")
			}
		}
	}
	rig.Contains(t, seen, "rules:", "default:", "gate.push:", ":run_start ", ":run_end ", ":item_end ", ":turn_end ", ":model_request ", ":tool_call ",
		":decision ", ":hook ", ":draft ", ":draft_reject ", ":send ", ":steer ", ":daemon_start ", ":job_error ")
}

func TestRecipesWork(t *testing.T) {
	t.Parallel()
	rig.Need(t, "jq")
	h := busyNight(t)
	page, _, _ := logManual(t)
	recipes := 0
	for line := range strings.Lines(page) {
		if rest, ok := strings.CutPrefix(line, "nightjar "); ok && strings.Contains(rest, "| jq") {
			sh := exec.Command("sh", "-c", `"$0" `+rest, rig.Binary(t))
			sh.Env, recipes = h.Command().Env, recipes+1
			if out, err := sh.Output(); err != nil || len(out) == 0 || strings.Contains(string(out), "null") {
				t.Errorf("%s printed %s, %v", line, out, err)
			}
		}
	}
	same(t, recipes > 0, true)
}
