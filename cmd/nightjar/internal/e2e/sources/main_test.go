// Package sources tests items that come from a mailbox, a feed or an API, and those
// that an earlier release stored.
package sources

import (
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestMain(m *testing.M) { rig.Main(m) }

// newHome has the job "leads" with the given input, and more of its keys after that.
func newHome(t *testing.T, input string, files ...string) (*rig.Home, *rig.Model) {
	t.Parallel()
	model := rig.NewModel(t, rig.Script(rig.Say("Done.")))
	files = append([]string{"config.yaml", model.Config(), "jobs/leads.yaml", "prompt: Sum this up.\ninput: " + input + "\n"}, files...)
	return rig.NewHome(t, files...), model
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// run runs the job "leads", which must end with a status.
func run(h *rig.Home, status jobs.RunStatus, args ...string) jobs.Run {
	h.T.Helper()
	r := h.Run("leads", args...)
	if r.Status != status {
		h.T.Fatalf("the run ended %s (%s); want %s", r.Status, r.Reason, status)
	}
	return r
}

// asked lists one field of each item that the model was given, sorted.
func asked(model *rig.Model, field string) []string {
	var values []string
	for _, request := range model.Requests() {
		values = append(values, request.Field(field))
	}
	slices.Sort(values)
	return values
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func copyDir(t *testing.T, from, to string) {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
}
