// Package channel sends an approved draft: to a webhook, a file, a command, a
// mailbox or a chat. It makes one try, and says what is known of the outcome.
// It also makes the calls of HTTP tools, which are webhooks that a model fills in.
package channel

import (
	"strconv"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Config is an entry of `channels`. Get one from Decode, which checks it.
type Config struct {
	Type       string        `yaml:"type" enum:"webhook,file,command,email,slack,discord,telegram" doc:"How drafts leave."`
	Approval   string        `yaml:"approval" enum:"required,none" doc:"Whether a person must approve each draft."`
	AllowTo    []string      `yaml:"allow_to" doc:"The only recipients: addresses, domains or globs."`
	Rate       string        `yaml:"rate" doc:"The most sends in a span of time, such as 10/m."`
	Retry      Retry         `yaml:"retry" doc:"How a sure failure is tried again."`
	Timeout    time.Duration `yaml:"timeout" doc:"The limit on one try."`
	Idempotent bool          `yaml:"idempotent" doc:"A repeat is harmless, so a try that may have arrived is retried too."`

	// The outbox reads these three, and decides by them when a draft leaves.

	Window   string `yaml:"window" doc:"The hours in which drafts may leave, such as mon-fri 09:00-17:00."`
	Slots    string `yaml:"slots" doc:"A schedule; one draft leaves at each of its times."`
	Timezone string `yaml:"timezone" doc:"The zone of window and slots; else that of the settings."`

	// The fields from here on repeat the keys of the first seven types, for programs
	// that read or set them. A type declares its keys in its own file, and a new key
	// needs no field here.

	URL       string            `yaml:"url" expand:"true" doc:"webhook, slack, discord: the address to post to."`
	URLEnv    string            `yaml:"url_env" doc:"webhook, slack, discord: the variable that holds that address."`
	Method    string            `yaml:"method" doc:"webhook: POST, PUT, PATCH or DELETE."`
	Headers   map[string]string `yaml:"headers" expand:"true" doc:"webhook: headers to add."`
	Body      any               `yaml:"body" doc:"webhook: a JSON template, as a mapping or as text; else the draft record."`
	SecretEnv string            `yaml:"secret_env" doc:"webhook: the variable that holds the signing secret."`

	Path string `yaml:"path" doc:"file: the JSON Lines file to append to, relative to the home."`

	Command []string          `yaml:"command" doc:"command: a line for /bin/sh -c, or a list of a program and its arguments."`
	Env     map[string]string `yaml:"env" expand:"true" doc:"command: variables to add."`

	Host        string   `yaml:"host" expand:"true" doc:"email: the SMTP server."`
	Port        int      `yaml:"port" expand:"true" min:"1" max:"65535" doc:"email: its port; 587, or 465 with tls: tls."`
	TLS         string   `yaml:"tls" doc:"email: starttls, tls (from the first byte) or none."`
	CAFile      string   `yaml:"ca_file" doc:"email: PEM certificates to trust in place of the system's, relative to the home."`
	Username    string   `yaml:"username" expand:"true" doc:"email: the login."`
	PasswordEnv string   `yaml:"password_env" doc:"email: the variable that holds the password."`
	From        string   `yaml:"from" expand:"true" doc:"email: the sender."`
	ReplyTo     string   `yaml:"reply_to" expand:"true" doc:"email: where answers go."`
	To          []string `yaml:"to" expand:"true" doc:"email: the recipients of a draft that names none."`

	TokenEnv string `yaml:"token_env" doc:"slack, discord, telegram: the variable that holds the bot's token."`
	Channel  string `yaml:"channel" expand:"true" doc:"slack, discord: the channel's id, with token_env."`
	ChatID   string `yaml:"chat_id" expand:"true" doc:"telegram: the chat's id."`
	ThreadID string `yaml:"thread_id" expand:"true" doc:"telegram: the topic's id in a forum."`
	BaseURL  string `yaml:"base_url" expand:"true" doc:"slack, discord, telegram: the API's address, if not the service's own."`

	decoded  any      // all the keys as they were read: a pointer to a struct of type Keys()
	expanded []string // the variables that ${VAR} put into keys that are tagged secret
}

// Retry is a channel's `retry`. The sender applies it.
type Retry struct {
	Attempts int           `yaml:"attempts" min:"1" doc:"Tries in all."`
	Backoff  time.Duration `yaml:"backoff" doc:"The wait before the second try; it doubles after that."`
}

// Default returns what every channel starts from.
func Default() Config {
	return Config{
		Approval: "required",
		Retry:    Retry{Attempts: 5, Backoff: time.Second},
		Timeout:  30 * time.Second,
	}
}

// NeedsApproval reports whether drafts are held for a person.
func (c Config) NeedsApproval() bool { return c.Approval != "none" }

// RateLimit returns the most sends in a window, or zeros for no limit.
func (c Config) RateLimit() (count int, window time.Duration) {
	count, window, _ = parseRate(c.Rate)
	return count, window
}

func parseRate(text string) (count int, window time.Duration, ok bool) {
	number, span, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	switch span {
	case "s", "sec", "second", "m", "min", "minute", "h", "hr", "hour", "d", "day":
		span = "1" + span[:1]
	}

	count, countErr := strconv.Atoi(number)
	window, windowErr := strict.Duration(span)
	if countErr != nil || windowErr != nil || count < 1 || window <= 0 {
		return 0, 0, false
	}
	return count, window, true
}
