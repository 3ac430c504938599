package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// An example in the manual is often only a part of a file. These are the parts
// that it may leave out, and the names that it may use without defining them.
const (
	surroundingSettings = `
model: {default: agent, base_url: "https://model.example.com/v1"}
providers: {local: {base_url: "https://local.example.com/v1"}}
prices: {agent: {input: 1, output: 1}}
oauth:
  crm: {token_url: "https://crm.example.com/token", auth_url: "https://crm.example.com/auth", client_id: id}
mcp_servers: {crm: {command: crm-mcp}}
channels:
  ops: {type: file, path: ops.jsonl}
  crm: {type: file, path: crm.jsonl}
  followup: {type: email, host: smtp.example.com, from: sales@example.com}
`
	surroundingJob = `
prompt: Qualify this lead.
input: {files: inbox/*, contact: [email]}
result:
  schema:
    type: object
    properties:
      email: {type: string}
      score: {type: integer}
      tier: {type: string}
      subject: {type: string}
      follow_up: {type: string}
      unsubscribe: {type: boolean}
`
)

var (
	// A block that is neither a job nor settings names its file in its first line.
	namedFile    = regexp.MustCompile(`\A# (\S+\.ya?ml)\b`)
	usedVariable = regexp.MustCompile(`(?:\$\{|_env: )([A-Z_]+)`)
)

func TestManualExamplesLoad(t *testing.T) {
	t.Parallel()
	loaded := 0
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if block.language != "yaml" || isOtherFile(block.text) {
				continue
			}

			loaded++
			t.Run(fmt.Sprintf("%s:%d", page.name, block.line), func(t *testing.T) {
				asSettings := validateExample(t, completed(t, block.text, surroundingSettings), echoJob)
				if asSettings == "" {
					return
				}
				asJob := validateExample(t, surroundingSettings, completedJob(t, block.text))
				if asJob != "" {
					t.Errorf("the example does not load.\nAs settings: %sAs a job: %s", asSettings, asJob)
				}
			})
		}
	}

	if loaded == 0 {
		t.Error("no example was found")
	}
}

// The test above shows nothing unless a wrong example fails it.
func TestManualExamplesCanFail(t *testing.T) {
	t.Parallel()
	settings := completed(t, "channels: {crm: {type: webhook, uri: x}}", surroundingSettings)
	rig.Contains(t, validateExample(t, settings, echoJob), `"uri"`)

	job := completedJob(t, `result: {send: [{channel: crm, message: "{{scor}}"}]}`)
	rig.Contains(t, validateExample(t, surroundingSettings, job), "scor")
}

func isOtherFile(example string) bool {
	match := namedFile.FindStringSubmatch(example)
	return match != nil && match[1] != "config.yaml" && !strings.HasPrefix(match[1], "jobs/")
}

// validateExample returns the faults and warnings of a home with these two files.
func validateExample(t *testing.T, settings, job string) string {
	t.Helper()
	var secrets strings.Builder
	variables := map[string]bool{"NIGHTJAR_TOKEN": true} // which server.listen uses without naming it
	for _, match := range usedVariable.FindAllStringSubmatch(settings+job, -1) {
		variables[match[1]] = true
	}
	for name := range variables {
		fmt.Fprintf(&secrets, "%s=%s\n", name, plausibleValue(name))
	}

	h := rig.NewHome(t, "config.yaml", settings, ".env", secrets.String(), "jobs/example.yaml", job,
		"jobs/fetch-orders.yaml", echoJob, "jobs/crm-intake.yaml", echoJob, "scripts/open-ticket.sh", "#!/bin/sh\n",
		"replies.yaml", "rules: [{replies: [{text: Done.}]}]\n")
	r := h.Try("validate")
	if r.Exit != 0 {
		return fmt.Sprintf("exit status %d\n%s", r.Exit, r.Stderr)
	}
	return r.Stderr
}

func plausibleValue(variable string) string {
	switch {
	case variable == "DATABASE_URL":
		return "postgres://db.example.com/nightjar"
	case strings.HasSuffix(variable, "_URL"):
		return "https://example.com/path"
	default:
		return "a-long-value-for-" + variable
	}
}

// completedJob adds nothing to an example that is a whole job, which has to load as it stands.
func completedJob(t *testing.T, example string) string {
	t.Helper()
	if strict.Lookup(parseExample(t, example), "prompt") != nil {
		return example
	}
	return completed(t, example, surroundingJob)
}

// completed adds the sections that an example lacks, and the keys that its own sections lack.
func completed(t *testing.T, example, surroundings string) string {
	t.Helper()
	top := parseExample(t, example)
	addMissing(top, parseExample(t, surroundings), 2)

	text, err := yaml.Marshal(top)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func addMissing(to, from *yaml.Node, levels int) {
	if levels == 0 || to.Kind != yaml.MappingNode || from.Kind != yaml.MappingNode {
		return
	}

	for pair := range slices.Chunk(from.Content, 2) {
		own := strict.Lookup(to, pair[0].Value)
		if own == nil {
			to.Content = append(to.Content, pair...)
		} else {
			addMissing(own, pair[1], levels-1)
		}
	}
}

func parseExample(t *testing.T, text string) *yaml.Node {
	t.Helper()
	top, err := strict.Parse("the example", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return top
}
