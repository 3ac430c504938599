// Package jobs holds Nightjar's vocabulary: a job as its file describes it, and
// the runs, items and drafts that come of it.
package jobs

import (
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Job is one job file, with the defaults filled in. It is not changed once loaded.
type Job struct {
	Name  string             `yaml:"-"`
	File  string             `yaml:"-"` // relative to the home
	Times *schedule.Schedule `yaml:"-"` // nil for a job that runs on demand
	Zone  *time.Location     `yaml:"-"`

	Schedule string   `yaml:"schedule" doc:"When the job fires: cron fields, a phrase or an ISO time. Without it the job runs on demand."`
	Timezone string   `yaml:"timezone" doc:"The schedule's zone, such as Europe/Berlin."`
	Enabled  bool     `yaml:"enabled" doc:"Whether the schedule and after fire the job."`
	Overlap  string   `yaml:"overlap" enum:"skip,queue,replace" doc:"What a new run does while the last is still going."`
	CatchUp  string   `yaml:"catch_up" enum:"last,all,none" doc:"Which missed slots still run."`
	After    []string `yaml:"after" doc:"Also run when one of these jobs ends ok."`
	Retry    Retry    `yaml:"retry" doc:"Reruns of a run that failed or timed out."`

	Prompt      string            `yaml:"prompt" doc:"The task."`
	Model       string            `yaml:"model" doc:"MODEL or PROVIDER/MODEL; model.default if empty."`
	Skills      []string          `yaml:"skills" doc:"Folders under skills/ whose SKILL.md joins the system prompt."`
	Tools       []string          `yaml:"tools" doc:"Built-in, HTTP, plugin and MCP tools; globs work for the last three."`
	Workdir     string            `yaml:"workdir" doc:"Relative to the home; work/NAME if empty."`
	Script      string            `yaml:"script" doc:"A line for /bin/sh -c, run outside the sandbox; its output joins the prompt."`
	NoAgent     bool              `yaml:"no_agent" doc:"The script is the whole job."`
	Env         map[string]string `yaml:"env" expand:"true" doc:"Variables for the script; the agent does not get them."`
	ContextFrom []string          `yaml:"context_from" doc:"Jobs whose last output joins the prompt; self works."`

	Input  Input    `yaml:"input" doc:"Makes the job a batch: one conversation for each new item."`
	Result Result   `yaml:"result" doc:"Adds the tool submit_result."`
	Undo   bool     `yaml:"undo" doc:"Keep copies of what the agent changes in its workdir, so that a run can be undone."`
	Checks []string `yaml:"checks" doc:"Shell lines, run in the sandbox, that must exit 0."`

	CronMode  string    `yaml:"cron_mode" enum:"deny,approve" hint:"nobody is there at night to ask" doc:"Overrides approvals.cron_mode."`
	Allow     []string  `yaml:"allow" doc:"Exact commands, globs, rule ids or MCP tools that this job may use."`
	Sandbox   Sandbox   `yaml:"sandbox" doc:"What the agent's commands and file tools can reach."`
	WebAllow  []string  `yaml:"web_allow" doc:"Private hosts or ranges that web_extract, and the links in a feed or API, may reach."`
	Send      []string  `yaml:"send" doc:"Adds the tool send_message, which drafts to these channels."`
	Hold      []string  `yaml:"hold" doc:"HTTP, MCP or plugin tools whose calls become drafts."`
	Limits    Limits    `yaml:"limits" doc:"Bounds on one conversation, or the script."`
	Budget    Budget    `yaml:"budget" doc:"Caps on a run and on the job's day."`
	Verifier  yaml.Node `yaml:"verifier" doc:"Overrides the verifier settings of the same name."`
	Deliver   []string  `yaml:"deliver" doc:"Channels that get the run's output, with no approval."`
	OnFailure []string  `yaml:"on_failure" doc:"Channels that get alerts."`
	ReviewIn  []string  `yaml:"review_in" doc:"Channels that hear of the drafts which a run leaves held."`
	Heartbeat string    `yaml:"heartbeat" expand:"true" doc:"A URL that is fetched after each run that went well."`

	source   []byte // parsed again for an error's line: far smaller than its nodes
	defaults *Defaults
}

// Retry says how a failed run is tried again.
type Retry struct {
	Attempts int           `yaml:"attempts" min:"1" max:"20" doc:"Tries in all, the first included."`
	Backoff  time.Duration `yaml:"backoff" doc:"The wait before the second try; it doubles after that."`
}

// Input says where a batch's items come from.
type Input struct {
	Files       []string `yaml:"files" doc:"Globs, relative to the workdir."`
	IMAP        Mailbox  `yaml:"imap" doc:"A mailbox whose new mail is read, and left as it is."`
	Feeds       []string `yaml:"feeds" expand:"true" doc:"Addresses of RSS, Atom or JSON feeds."`
	HTTP        API      `yaml:"http" doc:"A paged JSON API, or the address of a table."`
	Wake        bool     `yaml:"wake" doc:"An item that is sent to the API starts a run."`
	Encoding    string   `yaml:"encoding" doc:"The encoding of text that is not UTF-8 and states none, such as windows-1250."`
	Separator   string   `yaml:"separator" doc:"What stands between a table's columns: one character, or tab."`
	Key         []string `yaml:"key" doc:"The first of these fields with a value identifies an item; else a hash does."`
	Watch       []string `yaml:"watch" doc:"A known key is done again when these fields have new values."`
	Contact     []string `yaml:"contact" doc:"The first of these fields with a value says who an item is from; items of one contact share a history."`
	Max         int      `yaml:"max" min:"1" doc:"Items in one run; the rest wait."`
	Concurrency int      `yaml:"concurrency" min:"1" max:"1024" doc:"Conversations at a time."`
}

// Sandbox lists what the agent may reach beyond its workdir.
type Sandbox struct {
	Mode    string   `yaml:"mode" enum:"require,off" doc:"require refuses a command that the kernel cannot confine."`
	Network bool     `yaml:"network" doc:"Lets commands use the network."`
	Read    []string `yaml:"read" doc:"More paths to read."`
	Write   []string `yaml:"write" doc:"More paths to write."`
	Env     []string `yaml:"env" doc:"Names of variables that commands get."`
}

// Limits bound one conversation, or the script.
type Limits struct {
	Timeout time.Duration `yaml:"timeout" min:"0.001" doc:"Wall time."`
	Turns   int           `yaml:"turns" min:"1" doc:"Model replies."`
	Tokens  int64         `yaml:"tokens" min:"1" doc:"Input and output tokens, over all requests."`
}

// Budget caps what a job spends. Zero means no cap.
type Budget struct {
	RunUSD      float64 `yaml:"run_usd" min:"0" doc:"Dollars for one run."`
	RunTokens   int64   `yaml:"run_tokens" min:"0" doc:"Tokens for one run."`
	DailyUSD    float64 `yaml:"daily_usd" min:"0" doc:"Dollars for the job's day."`
	DailyTokens int64   `yaml:"daily_tokens" min:"0" doc:"Tokens for the job's day."`
}

func builtIn() Job {
	return Job{
		Enabled: true,
		Undo:    true,
		Overlap: "skip",
		CatchUp: "last",
		Retry:   Retry{Attempts: 1, Backoff: time.Minute},
		Tools:   []string{"terminal", "read_file", "write_file", "patch", "search_files"},
		Input:   Input{Max: 500, Concurrency: 4, IMAP: Mailbox{Folder: "INBOX", Since: 7 * 24 * time.Hour}},
		Sandbox: Sandbox{Mode: "require"},
		Limits:  Limits{Timeout: 30 * time.Minute, Turns: 50, Tokens: 1_000_000},
	}
}

// Batch reports whether the job works through input items.
func (j *Job) Batch() bool { return j.Input.hasSource() && !j.NoAgent }

// Path resolves one of the job's paths, which are relative to its workdir.
func (j *Job) Path(path string) string { return absolute(j.Workdir, path) }

// Source returns the job's file as it was read.
func (j *Job) Source() []byte { return j.source }

// Errorf returns an error at the line where the job, or else the defaults, set
// the key at the given path.
func (j *Job) Errorf(path []string, format string, args ...any) error {
	top, _ := strict.Parse(j.File, j.source) // it parsed once already
	if strict.Lookup(top, path...) == nil && strict.Lookup(j.defaults.node, path...) != nil {
		return strict.Errorf(j.defaults.file, strict.Find(j.defaults.node, path...), format+" (for "+j.Name+", from defaults)", args...)
	}
	return strict.Errorf(j.File, strict.Find(top, path...), format, args...)
}

func absolute(base, path string) string {
	path = expandHome(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
