package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// The tools that a conversation provides itself.
const (
	SubmitResult = "submit_result"
	SendMessage  = "send_message"
	DelegateTask = "delegate_task"
)

// BuiltIn lists the tools that need no plugin or MCP server.
func BuiltIn() []string { return append(tools.Names(), DelegateTask, SendMessage, SubmitResult) }

// Rules is what the settings hold a job to.
type Rules struct {
	Set      *services.Set
	Defaults *jobs.Defaults
	Review   verifier.Settings
	// Plugins says that some are enabled. Their tools are known only once Python
	// has loaded them, so a run checks those names.
	Plugins bool
}

// Parse reads one job file, and checks all but the other jobs that it names.
func (r *Rules) Parse(file string, data []byte) (*Job, error) {
	parsed, warnings, err := r.Defaults.Parse(file, data)
	if err != nil {
		return nil, err
	}
	job := &Job{Job: parsed, Review: &r.Review, Warnings: warnings}
	if !parsed.Verifier.IsZero() {
		review, err := r.Review.Overlay(file, &parsed.Verifier)
		if err != nil {
			return nil, err
		}
		job.Review = &review
	}
	if err := r.channels(job); err != nil || job.NoAgent && len(job.Checks) == 0 {
		return job, err
	}
	if err := job.Box(r.Set).Check(); err != nil {
		key := "sandbox"
		if word, _, _ := strings.Cut(err.Error(), " "); strings.HasPrefix(word, "workdir") || strings.HasPrefix(word, "web_allow") {
			key = strings.TrimRight(word, ":")
		}
		return nil, job.Errorf([]string{key}, "%w", err)
	}
	if job.NoAgent {
		return job, nil
	}
	r.warnOfSmallCaps(job)
	warnOfUnseenReplies(job)
	return job, errors.Join(r.tools(job), r.skills(job), r.models(job), r.sources(job))
}

// sources checks the logins and the password that a job's input names.
func (r *Rules) sources(job *Job) error {
	box := job.Input.IMAP
	if box.Host != "" && box.PasswordEnv != "" && r.Set.Getenv(box.PasswordEnv) == "" {
		job.Warnings = append(job.Warnings, job.Errorf([]string{"input", "imap", "password_env"},
			"input.imap: the variable %[1]s is not set; add %[1]s=... to .env", box.PasswordEnv))
	}

	checkLogin := func(source, login string) error {
		if login == "" {
			return nil
		}
		if err := r.Set.Logins.Check(login); err != nil {
			return job.Errorf([]string{"input", source, "oauth"}, "input.%s: %w", source, err)
		}
		return nil
	}
	return errors.Join(checkLogin("imap", box.OAuth), checkLogin("http", job.Input.HTTP.OAuth))
}

// ReviewUnder is the job's verifier settings, with what an operator has overridden.
func (j *Job) ReviewUnder(state ledger.JobState) verifier.Settings {
	review := *j.Review
	review.Model = cmp.Or(state.VerifierModel, review.Model)
	if state.Verifier != "" {
		review.Enabled = state.Verifier == "on"
	}
	return review
}

// Box says what the job's tools and checks may reach.
func (j *Job) Box(set *services.Set) tools.Config {
	box := tools.Config{
		Workdir: j.Workdir, Home: set.Home, Read: j.Sandbox.Read, Write: j.Sandbox.Write,
		Network: j.Sandbox.Network, Unconfined: j.Sandbox.Mode == "off", WebAllow: j.WebAllow,
	}
	for _, name := range j.Sandbox.Env {
		if value := set.Getenv(name); value != "" {
			box.Env = append(box.Env, name+"="+value)
		}
	}
	return box
}

// Policy is the night's policy for the job's tool calls.
func (j *Job) Policy(set *services.Set) approval.Policy {
	p := approval.Policy{Config: set.Approvals, Allow: slices.Concat(set.Allowlist, j.Allow), YOLO: set.YOLO, Home: set.Home, Workdir: j.Workdir}
	if j.CronMode != "" {
		p.CronMode = j.CronMode
	}
	for _, path := range j.Sandbox.Read {
		p.Readable = append(p.Readable, j.Path(path))
	}
	for _, path := range j.Sandbox.Write {
		p.Writable = append(p.Writable, j.Path(path))
	}
	return p
}

func (r *Rules) channels(job *Job) (err error) {
	check := func(name string, path ...string) {
		if _, known := r.Set.Channels[name]; known {
			return
		}
		repair := "add it under channels in config.yaml"
		if len(r.Set.Channels) > 0 {
			repair = strict.Suggest(name, slices.Sorted(maps.Keys(r.Set.Channels)))
		}
		err = errors.Join(err, job.Errorf(path, "%s: there is no channel %q; %s", strings.Join(path, "."), name, repair))
	}
	for i, names := range [][]string{job.Send, job.Deliver, job.OnFailure, job.ReviewIn} {
		for _, name := range names {
			check(name, []string{"send", "deliver", "on_failure", "review_in"}[i])
		}
	}
	for _, send := range job.Result.Send {
		check(send.Channel, "result", "send")
	}
	return err
}

func (r *Rules) tools(job *Job) (err error) {
	fail := func(key, format string, args ...any) {
		err = errors.Join(err, job.Errorf([]string{key}, key+": "+format, args...))
	}
	httpTools := slices.Sorted(maps.Keys(r.Set.HTTPTools))
	outside := func(key, name string) {
		named := func(tool string) bool {
			matched, _ := filepath.Match(name, tool)
			return matched
		}
		_, malformed := filepath.Match(name, "")
		switch {
		case malformed != nil:
			fail(key, "%q is not a glob; write one such as mcp__crm__*", name)
		case len(r.Set.MCP.For(name)) > 0, slices.ContainsFunc(httpTools, named):
		case strings.HasPrefix(name, "mcp__"):
			fail(key, "%q belongs to no MCP server; add the server under mcp_servers in config.yaml", name)
		case !r.Plugins:
			fail(key, "there is no tool %q; %s", name, strict.Suggest(name, append(BuiltIn(), httpTools...)))
		}
	}
	for _, name := range job.Tools {
		switch {
		case name == SendMessage && len(job.Send) == 0:
			fail("tools", "send_message needs channels to draft to; add send: [CHANNEL]")
		case name == SubmitResult && !job.Result.Wanted():
			fail("tools", "submit_result needs a schema; add result: {schema: ...}")
		case !slices.Contains(BuiltIn(), name):
			outside("tools", name)
		}
	}
	for _, name := range job.Hold {
		if slices.Contains(BuiltIn(), name) {
			fail("hold", "%s is built in, and only HTTP, MCP and plugin tools can be held; remove it here, or from tools", name)
		} else {
			outside("hold", name)
		}
	}
	for _, entry := range job.Allow {
		fault := approval.CheckAllow(entry)
		switch {
		case fault == nil || len(r.Set.MCP.For(entry)) > 0:
		case r.Set.HTTPTools[entry] != nil:
			fail("allow", "%s is an HTTP tool, whose held calls only a person can release; remove it, or give the tool read_only: true if it changes nothing", entry)
		default:
			fail("allow", "%w", fault)
		}
	}

	// What a glob stands for is known only to its server, which doctor asks.
	if len(job.Tools) > llm.MaxTools {
		job.Warnings = append(job.Warnings, job.Errorf([]string{"tools"},
			"tools: it names %d, and OpenAI and several others take at most %d; name only those that it needs", len(job.Tools), llm.MaxTools))
	}
	return err
}

func (r *Rules) skills(job *Job) error {
	for _, name := range job.Skills {
		if _, err := Skill(r.Set.Home, name); err != nil {
			return job.Errorf([]string{"skills"}, "%w", err)
		}
	}
	return nil
}

// Skill returns the instructions of skills/NAME/SKILL.md, without their front matter.
func Skill(home, name string) (string, error) {
	file := filepath.Join("skills", name, "SKILL.md")
	data, err := os.ReadFile(filepath.Join(home, file))
	if err != nil || !filepath.IsLocal(name) {
		var known []string
		entries, _ := os.ReadDir(filepath.Join(home, "skills")) // no folder, no skills
		for _, entry := range entries {
			known = append(known, entry.Name())
		}
		if len(known) > 0 && !slices.Contains(known, name) {
			return "", fmt.Errorf("there is no skill %q; %s", name, strict.Suggest(name, known))
		}
		return "", fmt.Errorf("the skill %q cannot be read; write it in %s", name, file)
	}
	data, err = strict.Text(file, data)
	if front, ok := strings.CutPrefix(string(data), "---\n"); ok {
		if _, body, closed := strings.Cut(front, "\n---\n"); closed {
			return strings.TrimSpace(body), err
		}
	}
	return strings.TrimSpace(string(data)), err
}

// models refuses a dollar cap that could not be enforced. A model that is missing
// only warns, so that its runs fail and alert instead of not happening.
func (r *Rules) models(job *Job) error {
	if err := r.Set.LLM.Check(job.Model); err != nil {
		job.Warnings = append(job.Warnings, job.Errorf([]string{"model"}, "%w", err))
		return nil
	}
	models := []string{job.Model}
	if job.Review.Enabled && job.Review.Model != "" {
		models = append(models, job.Review.Model)
	}
	for _, model := range models {
		if err := job.CheckPrice(r.Set, model); err != nil {
			return job.Errorf([]string{"budget"}, "%w", err)
		}
	}
	return nil
}

// warnOfSmallCaps names a cap that may have no room for a run's first request.
func (r *Rules) warnOfSmallCaps(job *Job) {
	const smallRequest = 500 // tokens
	for key, limit := range map[string]int64{"run_tokens": job.Budget.RunTokens, "daily_tokens": job.Budget.DailyTokens} {
		if limit > 0 && limit < smallRequest+budget.FirstReply {
			job.Warnings = append(job.Warnings, job.Errorf([]string{"budget", key},
				"budget.%s of %d may leave no room for a first request, whose reply counts as max_tokens, or else as %d tokens; raise it, or set a small max_tokens",
				key, limit, budget.FirstReply))
		}
	}
}

func warnOfUnseenReplies(job *Job) {
	reminds := slices.ContainsFunc(job.Result.Send, func(entry jobs.ResultSend) bool { return entry.Remind.After > 0 })
	if reminds && len(job.Input.Contact) == 0 {
		job.Warnings = append(job.Warnings, job.Errorf([]string{"result", "send"},
			"remind without input.contact misses a reply that does not quote our mail; add contact: [email, reply_address]"))
	}
}

// CheckPrice refuses a model whose cost is unknown while a dollar cap covers the job.
func (j *Job) CheckPrice(set *services.Set, model string) error {
	if j.Budget.RunUSD+j.Budget.DailyUSD+set.DailyCap.USD == 0 || set.LLM.Priced(model) {
		return nil
	}
	if model == "" {
		model = set.Model
	}
	return fmt.Errorf("a budget in dollars needs a price for the model %s and its fallbacks; add them under prices in config.yaml, or cap tokens instead", model)
}
