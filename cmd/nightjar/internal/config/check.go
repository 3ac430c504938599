package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// layerVerifier lays the plugin's entry, the section and the defaults over each other.
func (c *Config) layerVerifier(f *File) error {
	s := &c.Scheduler
	layers := []*yaml.Node{
		s.Hooks.PluginSettings("hermes-verifier"),
		&f.Verifier,
		strict.Lookup(c.top, "defaults", "verifier"),
	}

	for _, layer := range layers {
		settings, err := s.Verifier.Overlay(Name, layer)
		if err != nil {
			return err
		}
		s.Verifier = settings
	}
	return nil
}

func (c *Config) checkModels() error {
	_, err := llm.New(c.Scheduler.Models)
	if fault, ok := errors.AsType[*llm.SettingError](err); ok {
		return c.Errorf(fault.Path, "%w", err)
	}
	return err
}

// checkLists checks each entry of the allowlist, the deny list and the MCP servers.
func (c *Config) checkLists() error {
	var faults []error
	note := func(err error, path ...string) {
		if err != nil {
			faults = append(faults, c.Errorf(path, "%s: %w", strings.Join(path, "."), err))
		}
	}

	s := &c.Scheduler
	for _, entry := range s.Allowlist {
		note(approval.CheckAllow(entry), "command_allowlist")
	}
	for _, glob := range s.Approvals.Deny {
		note(approval.CheckDeny(glob), "approvals", "deny")
	}

	for name, server := range s.MCPServers {
		server.Dir = s.Home
		s.MCPServers[name] = server
		note(server.Check(), "mcp_servers", name)
	}
	return errors.Join(faults...)
}

// parseReport reads the report's schedule, and checks that its channels exist.
func (c *Config) parseReport(f *File) error {
	s := &c.Scheduler
	switch {
	case f.Report.Schedule == "" && len(s.ReportTo) > 0:
		return c.Errorf([]string{"report"}, "report.deliver has no time to send at; add schedule: daily at 7am")
	case f.Report.Schedule == "":
		return nil
	case len(s.ReportTo) == 0:
		return c.Errorf([]string{"report"}, "report.schedule has nowhere to send to; add deliver: [CHANNEL]")
	}

	times, err := schedule.Parse(f.Report.Schedule, s.Zone)
	if err != nil {
		return c.Errorf([]string{"report", "schedule"}, "%w", err)
	}
	s.ReportSchedule = times

	for _, name := range s.ReportTo {
		if _, known := s.Channels[name]; known {
			continue
		}
		repair := "add it under channels"
		if len(s.Channels) > 0 {
			repair = strict.Suggest(name, slices.Sorted(maps.Keys(s.Channels)))
		}
		return c.Errorf([]string{"report", "deliver"}, "report.deliver: there is no channel %q; %s", name, repair)
	}
	return nil
}

func (c *Config) checkAddresses() error {
	if _, _, err := net.SplitHostPort(cmp.Or(c.Server.Listen, ":0")); err != nil {
		return c.Errorf([]string{"server", "listen"},
			"server.listen %q is not an address; write HOST:PORT, such as 127.0.0.1:8787", c.Server.Listen)
	}

	url := c.Scheduler.DatabaseURL
	if url != "" && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return c.Errorf([]string{"database", "url"},
			"database.url is not a PostgreSQL address; write postgres://USER:PASSWORD@HOST:5432/DATABASE, or leave it empty for SQLite")
	}
	return nil
}
