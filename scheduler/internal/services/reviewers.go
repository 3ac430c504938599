package services

import (
	"slices"
	"strings"
)

// Reviewer is an entry of the setting `reviewers`: a person who decides on some jobs' drafts.
type Reviewer struct {
	TokenEnv   string   `yaml:"token_env" doc:"The variable that holds their token for the dashboard and the API."`
	Jobs       []string `yaml:"jobs" doc:"The jobs whose drafts and items they see and decide on."`
	TelegramID int64    `yaml:"telegram_id" min:"1" doc:"Their user id on Telegram, for the buttons of review_in."`
}

// May reports whether the reviewer decides on a job's drafts.
func (r Reviewer) May(job string) bool { return slices.Contains(r.Jobs, job) }

// DecidesOnTelegram reports whether any of a job's reviewers is on Telegram.
func (s *Set) DecidesOnTelegram(job string) bool {
	for _, r := range s.Reviewers {
		if r.TelegramID != 0 && r.May(job) {
			return true
		}
	}
	return false
}

// ReviewerOnTelegram names the reviewer of a job who has a Telegram id, or nobody.
func (s *Set) ReviewerOnTelegram(id int64, job string) string {
	for name, r := range s.Reviewers {
		if r.TelegramID != 0 && r.TelegramID == id && r.May(job) {
			return name
		}
	}
	return ""
}

// Link is the address of one of the dashboard's pages, or empty if it has no public address.
func (s *Set) Link(page string) string {
	if s.PublicURL == "" {
		return ""
	}
	return strings.TrimRight(s.PublicURL, "/") + "/#/" + page
}
