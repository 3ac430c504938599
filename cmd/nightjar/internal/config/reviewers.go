package config

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// readReviewers checks who may decide on drafts, and where links to the dashboard lead.
func (c *Config) readReviewers(f *File) error {
	s := &c.Scheduler
	s.Reviewers = f.Reviewers
	s.PublicURL = f.Server.PublicURL

	link, err := url.Parse(s.PublicURL)
	isAddress := err == nil && link.Host != "" && (link.Scheme == "http" || link.Scheme == "https") && link.RawQuery+link.Fragment == ""
	if s.PublicURL != "" && !isAddress {
		return c.Errorf([]string{"server", "public_url"}, "server.public_url %q is not the dashboard's address; write one such as https://nightjar.example.com", s.PublicURL)
	}

	tokenOf := map[string]string{f.Server.TokenEnv: "the operator", f.Server.IntakeTokenEnv: "intake"}
	telegramOf := map[int64]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Reviewers)) {
		r := f.Reviewers[name]
		at := []string{"reviewers", name}
		switch {
		case name == "nightjar":
			return c.Errorf(at, "the name nightjar stands for Nightjar itself in a draft's history; give this reviewer another")
		case len(r.Jobs) == 0:
			return c.Errorf(at, "the reviewer %s has no jobs; add jobs: [NAME]", name)
		case r.TokenEnv == "" && r.TelegramID == 0:
			return c.Errorf(at, "the reviewer %s has no way to sign in; add token_env or telegram_id", name)
		case r.TokenEnv != "" && tokenOf[r.TokenEnv] != "":
			return c.Errorf(at, "the reviewer %s has the same token_env as %s; give each a token of their own", name, tokenOf[r.TokenEnv])
		case r.TelegramID != 0 && telegramOf[r.TelegramID] != "":
			return c.Errorf(at, "the reviewer %s has the same telegram_id as %s; list all of one person's jobs under one name", name, telegramOf[r.TelegramID])
		}

		c.warnOfUnknownJobs(name, r.Jobs)
		tokenOf[r.TokenEnv] = name
		telegramOf[r.TelegramID] = name
		s.Secrets = append(s.Secrets, c.Getenv(r.TokenEnv))
	}
	return nil
}

// warnOfUnknownJobs only warns, since a job may be written after its reviewer.
func (c *Config) warnOfUnknownJobs(reviewer string, named []string) {
	files, _ := os.ReadDir(filepath.Join(c.Scheduler.Home, "jobs")) // with no folder, there are no jobs
	var known []string
	for _, file := range files {
		if name, isJob := jobs.NameOf(file.Name()); isJob {
			known = append(known, name)
		}
	}

	for _, name := range named {
		if !slices.Contains(known, name) {
			warning := c.Errorf([]string{"reviewers", reviewer}, "the reviewer %s has the job %q, which does not exist; %s", reviewer, name, strict.Suggest(name, known))
			c.Warnings = append(c.Warnings, warning.Error())
		}
	}
}
