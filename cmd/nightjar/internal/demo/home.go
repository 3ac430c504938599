// Package demo plays one night in a scratch home: two examples, through a real daemon.
package demo

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/starter"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// The jobs of the night.
const (
	Leads    = "crm-intake"
	Articles = "content-repurposing"
)

const standIn = `# The model is a scripted stand-in, which knows only the samples.
model: {default: leads/agent}
providers:
  leads: {script: replies/crm-intake.yaml}
  articles: {script: replies/content-repurposing.yaml}
  tidy: {script: replies/tidy-up.yaml}
verifier: {enabled: true, verifier_model: leads/reviewer}
`

// Prepare fills a scratch home. With no model, the scripted stand-in answers; a model
// is reached as the settings of userHome say.
func Prepare(dir, model, userHome string) (err error) {
	settings := standIn
	if model != "" {
		if settings, err = modelSettingsOf(userHome, model); err != nil {
			return err
		}
	}

	if err := os.WriteFile(filepath.Join(dir, config.Name), []byte(settings+"scheduler: {drain: 2s}\n"), 0o600); err != nil {
		return err
	}
	home, err := starter.Init(dir)
	if err != nil {
		return err
	}

	for _, name := range []string{Leads, Articles} {
		e, err := starter.Find(name)
		if err == nil {
			err = home.Install(e)
		}
		if err == nil && model == "" {
			err = useStandIn(dir, e)
		}
		if err != nil {
			return err
		}
	}
	if model != "" {
		return nil
	}
	return addTidyJob(dir)
}

// useStandIn sets a job up for the stand-in. The leads' agent gains a terminal, for the gate to guard.
func useStandIn(dir string, e starter.Example) error {
	file := filepath.Join(dir, "jobs", e.Name+".yaml")
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	job := string(data) + "\nmodel: articles/agent\n"
	script := e.Replies()
	if e.Name == Leads {
		script = withLesson(script)
		job = strings.Replace(string(data), "tools: [search_files]", "tools: [search_files, terminal]   # but the demo lends it one", 1)
	}

	replies := filepath.Join(dir, "replies")
	return errors.Join(
		os.WriteFile(file, []byte(job), 0o640),
		os.MkdirAll(replies, 0o750),
		os.WriteFile(filepath.Join(replies, e.Name+".yaml"), []byte(script), 0o640),
	)
}

// modelSettingsOf returns what a home's settings say about models and their cost, and nothing
// that could send or run anything.
func modelSettingsOf(home, model string) (string, error) {
	data, err := os.ReadFile(filepath.Join(home, config.Name))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	top, err := strict.Parse(config.Name, data)
	if err != nil {
		return "", err
	}

	all := map[string]any{}
	if err := strict.Decode(config.Name, top, &all); err != nil {
		return "", err
	}
	kept := map[string]any{"verifier": map[string]any{"enabled": true}}
	for key, value := range all {
		if slices.Contains([]string{"providers", "fallback_providers", "prices", "budget"}, key) {
			kept[key] = value
		}
	}

	main, ok := all["model"].(map[string]any)
	if !ok {
		main = map[string]any{}
	}
	main["default"] = model
	kept["model"] = main
	providers, _ := all["providers"].(map[string]any)
	for _, entry := range providers {
		provider, _ := entry.(map[string]any)
		if file, _ := provider["script"].(string); file != "" && !filepath.IsAbs(file) {
			provider["script"] = filepath.Join(home, file)
		}
	}
	text, err := yaml.Marshal(kept)
	return string(text), err
}
