package catalog

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const scriptOnly = "no_agent: true\nscript: echo\n"

// homeWith writes job files, by the jobs' names, and returns the rules to load them by.
func homeWith(t testing.TB, files map[string]string) *Rules {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	home := t.TempDir()
	must(os.Mkdir(filepath.Join(home, "jobs"), 0o755))
	for name, text := range files {
		must(os.WriteFile(filepath.Join(home, "jobs", name+".yaml"), []byte(text), 0o644))
	}

	getenv := func(string) string { return "" }
	defaults, err := jobs.NewDefaults(home, "UTC", "", nil, getenv)
	must(err)
	models, err := llm.New(llm.Config{Model: llm.DefaultModel(), Getenv: getenv})
	must(err)
	set := &services.Set{
		Home:   home,
		Getenv: getenv,
		LLM:    models,
		Hooks:  hooks.New(hooks.Config{Home: home}),
	}
	return &Rules{Set: set, Defaults: defaults}
}

func after(leaders string) string { return scriptOnly + "after: [" + leaders + "]\n" }

func chain(length int) map[string]string {
	files := map[string]string{"j0": scriptOnly}
	for i := 1; i < length; i++ {
		files[fmt.Sprint("j", i)] = after(fmt.Sprint("j", i-1))
	}
	return files
}

func TestOnlyJobsOnACycleAreSetAside(t *testing.T) {
	c := Load(homeWith(t, map[string]string{
		"a": after("b"), "b": after("root, c"), "c": after("a"), "own": after("own"),
		"root": scriptOnly, "left": after("root"), "right": after("root"), "both": after("left, right"), "tail": after("a"),
	}), nil)

	if got := slices.Sorted(maps.Keys(c.Broken)); !slices.Equal(got, []string{"a", "b", "c", "own"}) {
		t.Fatalf("set aside: %v", got)
	}
	if got := c.Broken["a"].Error(); !strings.Contains(got, "(a after b after c after a)") {
		t.Errorf("a's error: %s", got)
	}
	if got := c.Followers("root"); !slices.Equal(got, []string{"left", "right"}) {
		t.Errorf("root's followers: %v", got)
	}
	if _, err := c.Check("jobs/root.yaml", []byte(after("both"))); err == nil || !strings.Contains(err.Error(), "cycle") {
		t.Errorf("an edit that closes a cycle: %v", err)
	}
}

func TestALongCycleHasAShortError(t *testing.T) {
	files := chain(200)
	files["j0"] = after("j199")
	c := Load(homeWith(t, files), nil)

	if len(c.Broken) != 200 {
		t.Fatalf("%d jobs are set aside, want 200", len(c.Broken))
	}
	if got := c.Broken["j7"].Error(); !strings.Contains(got, "(among 200 jobs)") {
		t.Errorf("the error: %s", got)
	}
}

// The time for each job stays the same as the chain grows.
func BenchmarkValidateAChain(b *testing.B) {
	for _, length := range []int{500, 5000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			rules := homeWith(b, chain(length))
			for b.Loop() {
				Load(rules, nil).Risks()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*length), "µs/job")
		})
	}
}
