package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const (
	defaultTimeout = 60 * time.Second
	maxTimeout     = 300 * time.Second
)

// ShellEntry is one entry of hooks.EVENT in config.yaml.
type ShellEntry struct {
	Command         string        `yaml:"command" short:"true" doc:"The program and its arguments, split into words and run with no shell."`
	Matcher         string        `yaml:"matcher" doc:"A regex that the whole tool name must match, on pre_tool_call and post_tool_call."`
	Timeout         time.Duration `yaml:"timeout" doc:"How long the hook may run: 60 s by default, 300 s at most."`
	FailClosed      bool          `yaml:"fail_closed" doc:"Block when the hook fails or lacks consent, on pre_tool_call and pre_send."`
	FailClosedCamel bool          `yaml:"failClosed" doc:"Another spelling of fail_closed."`
	Type            string        `yaml:"type" enum:"command" doc:"Claude Code's word for a shell hook; may be left out."`
}

// OutboundEntry is one entry of hooks.outbound in config.yaml.
type OutboundEntry struct {
	URL       string        `yaml:"url" expand:"true" doc:"Where each event is POSTed."`
	Events    []string      `yaml:"events" doc:"The events to send."`
	Name      string        `yaml:"name" doc:"What logs call this webhook; by default the URL's host."`
	SecretEnv string        `yaml:"secret_env" doc:"The variable that holds the signing key."`
	Secret    string        `yaml:"secret" expand:"true" doc:"The signing key itself; secret_env beats it."`
	Matcher   string        `yaml:"matcher" doc:"A regex that the whole tool name must match, on pre_tool_call and post_tool_call."`
	Timeout   time.Duration `yaml:"timeout" doc:"How long one attempt may take: 10 s by default, from 1 to 60 s."`
}

// Settings is the hooks and plugins sections of config.yaml. The zero value has no hooks.
type Settings struct {
	SecretEnv []string // names of the variables that hold secrets
	Secrets   []string // secrets written in the file itself

	shell    []shellHook
	webhooks []webhook
	plugins  pluginSettings
}

type webhook struct {
	OutboundEntry
	matcher matcher
}

// decoder gathers every fault of a file, so that one pass of validate shows them all.
type decoder struct {
	file     string
	getenv   func(string) string
	settings Settings
	warnings []string
	errs     []error
}

// DecodeSettings reads the values of config.yaml's hooks and plugins keys; either may
// be nil or zero. Warnings and errors begin with file:line. A nil getenv is os.Getenv.
func DecodeSettings(file string, hooks, plugins *yaml.Node, getenv func(string) string) (Settings, []string, error) {
	if getenv == nil {
		getenv = os.Getenv
	}
	d := &decoder{file: file, getenv: getenv}
	d.hooks(resolve(hooks))
	d.plugins(resolve(plugins))
	return d.settings, d.warnings, errors.Join(d.errs...)
}

// resolve follows aliases, and returns nil for a value that is absent or null.
func resolve(n *yaml.Node) *yaml.Node {
	for n != nil && n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n == nil || n.Kind == 0 || n.ShortTag() == "!!null" {
		return nil
	}
	return n
}

func (d *decoder) warn(n *yaml.Node, format string, args ...any) {
	d.warnings = append(d.warnings, strict.Errorf(d.file, n, format, args...).Error())
}

func (d *decoder) fail(n *yaml.Node, format string, args ...any) {
	d.errs = append(d.errs, strict.Errorf(d.file, n, format, args...))
}

func (d *decoder) decode(n *yaml.Node, into any) bool {
	err := strict.Decoder{File: d.file, Getenv: d.getenv}.Decode(n, into)
	if err != nil {
		d.errs = append(d.errs, err)
	}
	return err == nil
}

func (d *decoder) hooks(n *yaml.Node) {
	if n == nil || n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
		return
	}
	if n.Kind != yaml.MappingNode {
		d.fail(n, "hooks must map events to lists, as in pre_tool_call: [{command: hooks/guard.sh}]")
		return
	}

	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		value := resolve(n.Content[i+1])
		var entries []*yaml.Node
		if value != nil && value.Kind == yaml.SequenceNode {
			entries = value.Content
		} else if value != nil {
			entries = []*yaml.Node{value}
		}

		why := unknownEvent(key.Value)
		switch {
		case key.Value == "outbound":
			for _, entry := range entries {
				d.webhook(entry)
			}
		case key.Value == "output_spill":
			d.warn(key, "hooks.output_spill is a Hermes Agent setting that has no effect here; remove it")
		case why != "":
			d.warn(key, "hooks skipped: %s", why)
		default:
			for _, entry := range entries {
				d.shellHook(key.Value, entry)
			}
		}
	}
}

func (d *decoder) shellHook(event string, n *yaml.Node) {
	entry := ShellEntry{Timeout: defaultTimeout}
	if !d.decode(n, &entry) {
		return
	}

	h := shellHook{
		event:      event,
		command:    strings.TrimSpace(entry.Command),
		line:       strict.Find(n, "command").Line,
		timeout:    entry.Timeout,
		failClosed: entry.FailClosed || entry.FailClosedCamel,
	}

	var err error
	h.words, err = splitWords(h.command, d.getenv("HOME"))
	if err != nil {
		d.fail(strict.Find(n, "command"), "the command of a %s hook cannot be run: %v", event, err)
		return
	}

	// Only an operator that stands alone both as typed and as split was meant for a shell.
	typed := strings.Fields(h.command)
	if i := slices.IndexFunc(typed, isOperator); i >= 0 && slices.ContainsFunc(h.words, isOperator) {
		d.warn(strict.Find(n, "command"), "a hook runs with no shell, so %s is passed as a plain word; use sh -c '...' or a script", typed[i])
	}

	d.checkShellLimits(n, entry, &h)
	h.matcher = d.matcher(n, entry.Matcher, []string{event})
	for i, old := range d.settings.shell {
		if old.event == event && old.command == h.command && old.matcher.source == h.matcher.source {
			d.warn(n, "this hook repeats the one on line %d, and runs once; remove one", old.line)
			d.settings.shell[i].failClosed = old.failClosed || h.failClosed
			return
		}
	}
	d.settings.shell = append(d.settings.shell, h)
}

// checkShellLimits warns of a timeout or a fail_closed that cannot apply, and puts it right.
func (d *decoder) checkShellLimits(n *yaml.Node, entry ShellEntry, h *shellHook) {
	if h.timeout > maxTimeout {
		d.warn(strict.Find(n, "timeout"), "hook timeout of %gs is above the limit; clamped to 300s", h.timeout.Seconds())
		h.timeout = maxTimeout
	} else if h.timeout <= 0 {
		d.warn(strict.Find(n, "timeout"), "a hook's timeout must be above zero; using 60s")
		h.timeout = defaultTimeout
	}

	if h.failClosed && !guards(h.event) {
		key := "fail_closed"
		if !entry.FailClosed {
			key = "failClosed"
		}
		d.warn(strict.Find(n, key), "fail_closed is ignored on %s: it works on pre_tool_call and pre_send; remove it", h.event)
		h.failClosed = false
	}
}

func isOperator(word string) bool {
	return slices.Contains([]string{"|", "||", "&&", ";", ">", ">>", "<", "2>&1"}, word)
}

func (d *decoder) matcher(entry *yaml.Node, source string, events []string) matcher {
	at := strict.Find(entry, "matcher")
	if strings.TrimSpace(source) != "" && !slices.ContainsFunc(events, takesMatcher) {
		d.warn(at, "matcher is ignored on %s: it works on pre_tool_call and post_tool_call; remove it", strings.Join(events, ", "))
		return matcher{}
	}

	m, literal, err := newMatcher(source)
	if err != nil {
		d.fail(at, "matcher %q: %v", source, err)
	} else if literal {
		d.warn(at, "matcher %q is not a valid regex, so it matches only a tool of exactly that name; mend it", source)
	}
	return m
}

func (d *decoder) webhook(n *yaml.Node) {
	w := webhook{OutboundEntry: OutboundEntry{Timeout: 10 * time.Second}}
	if !d.decode(n, &w.OutboundEntry) {
		return
	}

	u, err := url.Parse(w.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		d.fail(strict.Find(n, "url"), "an outbound webhook needs a url that begins with http:// or https://")
		return
	}

	if len(w.Events) == 0 {
		d.fail(strict.Find(n, "events"), "an outbound webhook needs events, as in events: [on_run_end]")
		return
	}

	w.Name = cmp.Or(w.Name, u.Host) // the rest of a URL may hold a token
	w.Events = slices.DeleteFunc(w.Events, func(event string) bool {
		why := unknownEvent(event)
		if why != "" {
			d.warn(strict.Find(n, "events"), "webhook event skipped: %s", why)
		}
		return why != ""
	})

	if clamped := min(max(w.Timeout, time.Second), time.Minute); clamped != w.Timeout {
		d.warn(strict.Find(n, "timeout"), "a webhook's timeout is from 1s to 60s; clamped to %gs", clamped.Seconds())
		w.Timeout = clamped
	}

	if w.Secret != "" {
		d.settings.Secrets = append(d.settings.Secrets, w.Secret)
	}
	if w.SecretEnv != "" {
		d.settings.SecretEnv = append(d.settings.SecretEnv, w.SecretEnv)
		w.Secret = d.getenv(w.SecretEnv)
		if w.Secret == "" {
			d.warn(strict.Find(n, "secret_env"), "%s is not set, so this webhook goes out unsigned; set it in .env", w.SecretEnv)
		}
	}

	if len(w.Events) > 0 {
		w.matcher = d.matcher(n, w.Matcher, w.Events)
		d.settings.webhooks = append(d.settings.webhooks, w)
	}
}

// unknownEvent says why no hook can listen to name; it is empty when one can.
func unknownEvent(name string) string {
	if slices.Contains(Events(), name) {
		return ""
	}
	if slices.Contains(strings.Fields(hermesOnly), name) {
		return fmt.Sprintf("%q is a Hermes Agent event that Nightjar never fires; remove it", name)
	}

	claude := map[string]string{
		"PreToolUse": PreToolCall, "PostToolUse": PostToolCall, "UserPromptSubmit": PreLLMCall, "Stop": PreVerify,
		"SessionStart": OnSessionStart, "SessionEnd": OnSessionEnd, "SubagentStart": SubagentStart, "SubagentStop": SubagentStop,
	}

	if ours, ok := claude[name]; ok {
		return fmt.Sprintf("unknown event %q; did you mean %q?", name, ours)
	}
	return fmt.Sprintf("unknown event %q; %s", name, strict.Suggest(name, Events()))
}

const hermesOnly = `transform_terminal_output on_session_finalize on_session_reset pre_auxiliary_call
post_auxiliary_call on_stream_start on_stream_delta on_stream_end on_interim_message on_skill_lifecycle
agent_loop_stopped on_human_input_request on_human_input_resolved pre_command pre_transcription
post_gateway_admission gateway_platform_event on_room_member_activity on_kanban_worker_spawned
on_kanban_worker_exited on_kanban_worker_stale_claim on_kanban_task_updated on_kanban_dispatch_tick
transform_api_error_classification`
