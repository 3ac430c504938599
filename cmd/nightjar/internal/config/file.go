package config

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// File is config.yaml. A section that is a yaml.Node is decoded by its owner.
type File struct {
	Model     llm.Model               `yaml:"model" doc:"The default model and the main server."`
	Providers map[string]llm.Provider `yaml:"providers" doc:"More servers, used as PROVIDER/MODEL."`
	Fallbacks []llm.Fallback          `yaml:"fallback_providers" doc:"Tried in order when a provider stays away."`
	Prices    map[string]llm.Price    `yaml:"prices" doc:"USD per million tokens, by model."`
	Budget    struct {
		DailyUSD    float64 `yaml:"daily_usd" min:"0" doc:"Dollars a day; 0 is no cap."`
		DailyTokens int64   `yaml:"daily_tokens" min:"0" doc:"Tokens a day; 0 is no cap."`
	} `yaml:"budget" doc:"Caps over all jobs."`
	Timezone  string    `yaml:"timezone" doc:"The zone of schedules and of a budget's day; the system's if empty."`
	Defaults  yaml.Node `yaml:"defaults" doc:"Job keys, for every job that does not set them."`
	Scheduler struct {
		MaxParallel int           `yaml:"max_parallel" min:"1" max:"4096" doc:"Runs at a time."`
		Drain       time.Duration `yaml:"drain" doc:"How long runs may go on after SIGTERM."`
		Retention   time.Duration `yaml:"retention" doc:"How long runs and transcripts are kept; 0 is for ever."`
	} `yaml:"scheduler" doc:"The daemon."`
	Approvals       approval.Config               `yaml:"approvals" doc:"What happens to risky calls."`
	Allowlist       []string                      `yaml:"command_allowlist" doc:"Exact commands, globs or rule ids that every job may use."`
	Hooks           yaml.Node                     `yaml:"hooks" doc:"Shell hooks by event, and outbound webhooks."`
	HooksAutoAccept bool                          `yaml:"hooks_auto_accept" doc:"Approves and records each hook when it first fires."`
	Plugins         yaml.Node                     `yaml:"plugins" doc:"Python plugins."`
	Verifier        yaml.Node                     `yaml:"verifier" doc:"The second model that reviews each turn."`
	MCPServers      map[string]tools.MCPServer    `yaml:"mcp_servers" doc:"MCP servers, started only for jobs that list their tools."`
	HTTPTools       yaml.Node                     `yaml:"http_tools" doc:"Calls of an API that a job may list under tools."`
	OAuth           map[string]scheduler.OAuth    `yaml:"oauth" doc:"OAuth 2 logins, for mailboxes, channels and APIs."`
	Channels        yaml.Node                     `yaml:"channels" doc:"Where approved drafts go."`
	Reviewers       map[string]scheduler.Reviewer `yaml:"reviewers" doc:"People who decide on some jobs' drafts, and can do nothing else."`
	Outbox          struct {
		Expire time.Duration `yaml:"expire" min:"1" doc:"How long a draft waits for a decision."`
	} `yaml:"outbox" doc:"Drafts."`
	Logs struct {
		MaxSizeMB float64 `yaml:"max_size_mb" min:"0.001" doc:"The size, in 2^20 bytes, that no log file passes."`
		Keep      int     `yaml:"keep" min:"1" max:"1000" doc:"Older files kept of each log."`
	} `yaml:"logs" doc:"The JSONL logs."`
	Report struct {
		Schedule string   `yaml:"schedule" doc:"When the daemon sends the report."`
		Deliver  []string `yaml:"deliver" doc:"The channels that get it."`
	} `yaml:"report" doc:"The morning report."`
	Server   Server `yaml:"server" doc:"The dashboard and HTTP API."`
	Database struct {
		URL  string `yaml:"url" expand:"true" doc:"A postgres:// URL selects cluster mode."`
		Node string `yaml:"node" expand:"true" doc:"This machine's name in the cluster; its host name if empty."`
	} `yaml:"database" doc:"Where the ledger is; state.db if empty."`
}

// Server is the section `server`.
type Server struct {
	Listen         string `yaml:"listen" expand:"true" doc:"HOST:PORT to serve on; no port is opened if empty."`
	TokenEnv       string `yaml:"token_env" doc:"The variable that holds the operator's token."`
	IntakeTokenEnv string `yaml:"intake_token_env" doc:"The variable that holds a token which can only add items."`
	PublicURL      string `yaml:"public_url" expand:"true" doc:"The address at which people reach the dashboard, for links in reports and alerts."`
}

// Default is an empty config.yaml.
func Default() File {
	base := scheduler.DefaultConfig("")
	f := File{Model: base.Models.Model, Approvals: base.Approvals, Server: Server{TokenEnv: "NIGHTJAR_TOKEN", IntakeTokenEnv: "NIGHTJAR_INTAKE_TOKEN"}}
	f.Scheduler.MaxParallel = base.MaxParallel
	f.Scheduler.Drain = base.Drain
	f.Scheduler.Retention = base.Retention
	f.Outbox.Expire = base.DraftExpiry
	f.Logs.MaxSizeMB = float64(base.LogMaxBytes >> 20)
	f.Logs.Keep = base.LogKeep
	return f
}
