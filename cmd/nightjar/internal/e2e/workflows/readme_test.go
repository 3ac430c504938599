package workflows

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestReadmeLeadsToAFirstMail(t *testing.T) {
	demo := stage(t).Must("demo")
	_, dir, _ := strings.Cut(demo, "export NIGHTJAR_HOME=")
	dir, _, _ = strings.Cut(dir, "\n")
	h := &rig.Home{T: t, Dir: strings.Trim(dir, "'")}

	readme, err := os.ReadFile("../../../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	server := rig.NewSMTP(t, nil)
	followup := regexp.MustCompile(`followup: \{.*\}`)
	line := strings.Replace(followup.FindString(string(readme)), "1025", strconv.Itoa(server.Port), 1)
	h.Write("config.yaml", followup.ReplaceAllLiteralString(h.Read("config.yaml"), line))

	held := rig.List[jobs.Draft](h, "outbox", "list")
	i := slices.IndexFunc(held, func(d jobs.Draft) bool { return d.Channel == "followup" })
	if i < 0 {
		t.Fatal("the demo left no draft for followup")
	}
	h.Must("outbox", "approve", held[i].ID)

	arrived := server.Mails()
	if len(arrived) != 1 {
		t.Fatalf("%d mails arrived; want 1", len(arrived))
	}
	equal(t, arrived[0].To, []string{held[i].To})
	rig.Contains(t, arrived[0].Body, "Rotaleaf")
}
