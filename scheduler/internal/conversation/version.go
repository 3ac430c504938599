package conversation

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

// Version is a hash of what decides a job's answers. When it runs, what it may spend,
// where its items come from and how its file is laid out are no part of that.
func (s Setup) Version() string {
	job := s.Job
	parts := map[string]any{"script": job.Script}
	if !job.NoAgent {
		s.addAgentParts(parts)
	}

	// Empty parts are left out, so that a release with one more key keeps each job's version.
	encoded, _ := json.Marshal(withoutEmpty(parts)) // all of it came from YAML or JSON
	hash := sha256.Sum256(encoded)
	return hex.EncodeToString(hash[:6])
}

func (s Setup) addAgentParts(parts map[string]any) {
	job := s.Job
	parts["prompt"] = strings.TrimSpace(job.Prompt)
	parts["model"] = cmp.Or(job.Model, s.Set.Model)
	parts["lessons"] = lessonsText(s.Lessons)
	parts["tools"] = job.Tools
	parts["send"] = job.Send
	parts["hold"] = job.Hold
	parts["checks"] = job.Checks
	parts["context_from"] = job.ContextFrom
	parts["schema"] = string(job.Result.Parameters())
	parts["grounded"] = job.Result.Grounded
	parts["traced"] = job.Result.Traced

	for _, name := range job.Skills {
		parts["skill "+name], _ = catalog.Skill(s.Set.Home, name) // the run reports one that cannot be read
	}
	var templates []string
	for _, entry := range job.Result.Send {
		data, _ := json.Marshal(entry.Data) // the job's check has done the same
		templates = append(templates, entry.Channel, entry.When, entry.To, entry.Subject, entry.Message, string(data), entry.Remind.Prompt)
	}
	parts["templates"] = templates

	if review := job.ReviewUnder(s.State); review.Enabled {
		parts["verifier"] = "on " + review.Model
	}
}

func withoutEmpty(parts map[string]any) map[string]any {
	for name, part := range parts {
		if list, isList := part.([]string); isList && len(list) == 0 || !isList && part == "" {
			delete(parts, name)
		}
	}
	return parts
}

// lessonsText is the end of the system prompt of a job that has lessons.
func lessonsText(lessons []jobs.Lesson) string {
	if len(lessons) == 0 {
		return ""
	}
	text := "\n\nYour operator drew these lessons from earlier drafts. Follow them, also where the task says otherwise:"
	for _, lesson := range lessons {
		text += "\n- " + lesson.Text
	}
	return text
}
