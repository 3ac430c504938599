package hermes

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// shared holds the settings of Hermes that are a job's own here.
type shared struct {
	zone, catchUp        string
	turns, scriptTimeout int
	env                  []string
	toolsets, disabled   []string
	mcp                  map[string][]string // each server's tools, as a job lists them
}

func (p *Plan) readSettings() error {
	data, err := p.readOptional("config.yaml")
	if err != nil {
		return err
	}
	p.old, err = parseYAML(filepath.Join(p.source, "config.yaml"), data)
	if err != nil {
		return fmt.Errorf("%w; mend it, or move it away to import the rest", err)
	}
	return nil
}

func (p *Plan) convertShared() {
	s := &p.shared
	s.zone = cmp.Or(p.env["HERMES_TIMEZONE"], p.old.text("timezone"))
	if _, err := schedule.LoadZone(s.zone); err != nil {
		p.note(LeftOut, "timezone", "%v", err)
		s.zone = ""
	}
	p.settings.set("timezone", s.zone)

	const defaultScriptTimeout = 3600
	cron := p.old.sub("cron")
	if n := cron.number("max_parallel_jobs"); n > 0 {
		p.settings["scheduler"] = table{"max_parallel": n}
	}
	if cron.take("catch_up_missed") == false {
		s.catchUp = "none"
	}
	s.scriptTimeout = cmp.Or(number(p.env["HERMES_CRON_SCRIPT_TIMEOUT"]), cron.number("script_timeout_seconds"), defaultScriptTimeout)

	agent := p.old.sub("agent")
	s.turns = agent.number("max_turns")
	s.toolsets = texts(p.old.sub("platform_toolsets").take("cron"))
	s.disabled = texts(agent.take("disabled_toolsets"))

	terminal := p.old.sub("terminal")
	s.env = texts(terminal.take("env_passthrough"))
	if backend := terminal.text("backend"); backend != "" && backend != "local" {
		p.note(Differs, "terminal.backend", "commands run on this host, in Nightjar's sandbox, and not through %s", backend)
	}
}

func (p *Plan) convertApprovals() {
	old := p.old.sub("approvals")
	ours := p.settings.section("approvals")

	switch mode := strings.ToLower(old.text("mode")); mode {
	case "":
		p.note(Differs, "approvals.mode", "was not set: Hermes's default is smart, and Nightjar's is manual")
	case "off", "false":
		ours["mode"] = approval.ModeOff
		p.note(Differs, "approvals.mode", "off applies only while a person attends; scheduled runs follow cron_mode and the allowlist")
	case approval.ModeSmart:
		ours["mode"] = mode
	default:
		ours["mode"] = approval.ModeManual
	}

	ours["cron_mode"] = approval.CronDeny
	if slices.Contains([]string{"approve", "off", "allow", "yes"}, strings.ToLower(old.text("cron_mode"))) {
		ours["cron_mode"] = approval.CronApprove
	}
	if n := old.number("timeout"); n > 0 {
		ours["timeout"] = n
	}

	var deny, allow []string
	for _, glob := range texts(old.take("deny")) {
		if err := approval.CheckDeny(glob); err != nil {
			p.note(LeftOut, "approvals.deny", "%v", err)
		} else {
			deny = append(deny, glob)
		}
	}
	for _, entry := range texts(p.old.take("command_allowlist")) {
		allow = appendNew(allow, p.allowEntry(entry)...)
	}
	ours.set("deny", deny)
	p.settings.set("command_allowlist", allow)
}

// allowEntry converts an entry of command_allowlist, which may be the name of one of Hermes's rules.
func (p *Plan) allowEntry(entry string) []string {
	subject := fmt.Sprintf("command_allowlist %q", entry)
	ids, isKey := approval.HermesRules(entry)
	err := approval.CheckAllow(entry)
	switch {
	case err != nil:
		p.note(LeftOut, subject, "%v", err)
		return nil
	case isKey && len(ids) == 0:
		p.note(LeftOut, subject, "no rule here stands for it: such a command needs no leave, or is judged by what it does; try one with `nightjar approvals check`")
	case !isKey:
		if !strings.ContainsAny(entry, "*?[") && !strings.HasPrefix(entry, "plugin_rule:") {
			p.note(Differs, subject, "is read as one exact command; if it was a rule's name, choose a rule from `nightjar approvals rules`")
		}
		return []string{entry}
	}

	for _, rule := range approval.Rules() {
		if slices.Contains(ids, rule.ID) {
			p.note(Differs, subject, "became the rule %s, which can be wider (%s); an exact command in one job's allow is narrower", rule.ID, rule.Reason)
		}
	}
	return ids
}

func (p *Plan) convertMCP() {
	p.shared.mcp = map[string][]string{}
	servers := asTable(p.old.take("mcp_servers"))
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		p.convertMCPServer(name, servers.sub(name))
	}
}

func (p *Plan) convertMCPServer(name string, old table) {
	subject := "mcp_servers." + name
	ours := table{}
	for _, key := range []string{"command", "args", "env", "url", "headers", "timeout"} {
		ours.set(key, old.take(key))
	}
	filter := asTable(old.take("tools"))

	var server tools.MCPServer
	err := strict.Decoder{File: subject, Getenv: p.getenv}.Decode(node(ours), &server)
	if err == nil {
		err = server.Check()
	}

	switch {
	case old.take("enabled") == false:
		p.note(LeftOut, subject, "was disabled")
	case old.text("transport") == "sse" || old.text("auth") == "oauth":
		p.note(LeftOut, subject, "needs SSE or OAuth; Nightjar speaks stdio, and streamable HTTP with headers")
	case err != nil:
		p.note(LeftOut, subject, "%s", cause(err))
	default:
		p.settings.section("mcp_servers")[name] = ours
		p.noteUnknownKeys(subject, old)
		p.chooseMCPTools(subject, name, filter)
	}
}

// chooseMCPTools records which of a server's tools the jobs will list.
func (p *Plan) chooseMCPTools(subject, server string, filter table) {
	prefix := tools.MCPPrefix(server)
	include := texts(filter["include"])
	if len(include) == 0 && !empty(filter["exclude"]) {
		p.note(Differs, subject, "tools.exclude has no match here, so no job got its tools; list the wanted ones as %sTOOL", prefix)
		return
	}
	if len(include) == 0 {
		include = []string{"*"}
	}

	for _, tool := range include {
		p.shared.mcp[server] = append(p.shared.mcp[server], prefix+strings.NewReplacer("-", "_", ".", "_").Replace(tool))
	}
	p.note(Differs, subject, "a tool that is not marked read-only is held as a draft, unless the job's allow names it")
}
