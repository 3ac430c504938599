// Package config turns config.yaml, .env, the environment and the flags into each
// package's own settings.
package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// Name is the settings file, in the home.
const Name = "config.yaml"

// Config is a home's settings.
type Config struct {
	Scheduler scheduler.Config
	Server    Server
	Warnings  []string
	// Unset names the ${VAR} that had no value in a lenient Load. Such a Config
	// is good for reading and steering, and must run and send nothing.
	Unset error

	dotEnv   []byte            // the text of .env
	env      map[string]string // all variables
	standIns map[string]string // for the unset ones, if Unset is not nil
	top      *yaml.Node        // the tree of config.yaml
}

// Getenv looks in the environment, systemd's credentials and .env.
func (c *Config) Getenv(name string) string {
	return c.env[name]
}

// Errorf returns an error at the line of a setting.
func (c *Config) Errorf(path []string, format string, args ...any) error {
	return strict.Errorf(Name, strict.Find(c.top, path...), format, args...)
}

// Load reads a home's settings. A home with no config.yaml has the defaults.
// lenient lets a ${VAR} be unset, as it is for an operator whose service gets its
// secrets from systemd.
func Load(start Start, lenient bool) (*Config, error) {
	c := &Config{}
	err := c.load(start, lenient)
	if !lenient || !errors.Is(err, strict.ErrUnset) {
		return c, err
	}

	c = &Config{Unset: err, standIns: standInsFor(c.top)}
	return c, c.load(start, lenient)
}

func (c *Config) load(start Start, lenient bool) error {
	c.Scheduler = scheduler.DefaultConfig(start.Home)
	stored, err := c.loadEnv()
	if err != nil {
		return err
	}
	f, err := readLayers(start, stored, c.decode)
	if err != nil {
		return err
	}

	c.copySettings(start, &f)
	if err := c.decodeSections(&f, lenient); err != nil {
		return err
	}
	return errors.Join(c.layerVerifier(&f), c.checkModels(), c.checkLists(), c.checkLogins(), c.decodeHTTPTools(&f), c.parseReport(&f), c.checkAddresses())
}

// decode reads the text of config.yaml over the defaults.
func (c *Config) decode(text []byte) (File, error) {
	top, err := strict.Parse(Name, text)
	if err != nil {
		return File{}, err
	}
	c.top = top

	f := Default()
	err = strict.Decoder{File: Name, Getenv: c.valueOf}.Decode(top, &f)
	return f, err
}

// valueOf is what a ${VAR} in config.yaml stands for.
func (c *Config) valueOf(name string) string {
	if value := c.env[name]; value != "" {
		return value
	}
	return c.standIns[name]
}

// copySettings hands over the settings that need no further reading.
func (c *Config) copySettings(start Start, f *File) {
	s := &c.Scheduler
	s.Models = llm.Config{
		Model:     f.Model,
		Providers: f.Providers,
		Fallbacks: f.Fallbacks,
		Prices:    f.Prices,
		Getenv:    c.Getenv,
		Dir:       start.Home,
	}
	s.MCPServers = f.MCPServers
	s.OAuth = f.OAuth
	s.DailyUSD = f.Budget.DailyUSD
	s.DailyTokens = f.Budget.DailyTokens

	s.Approvals = f.Approvals
	s.Allowlist = f.Allowlist
	s.YOLO = start.YOLO
	s.AcceptHooks = start.AcceptHooks || f.HooksAutoAccept

	s.MaxParallel = f.Scheduler.MaxParallel
	s.Drain = f.Scheduler.Drain
	s.Retention = f.Scheduler.Retention
	s.DraftExpiry = f.Outbox.Expire
	s.LogMaxBytes = int64(f.Logs.MaxSizeMB * (1 << 20))
	s.LogKeep = f.Logs.Keep
	s.ReportTo = f.Report.Deliver
	s.DatabaseURL = f.Database.URL
	s.Node = f.Database.Node

	c.Server = f.Server
	s.Secrets = append(s.Secrets, c.Getenv(f.Server.TokenEnv), c.Getenv(f.Server.IntakeTokenEnv))
}

// decodeSections has other packages decode the sections that they own.
func (c *Config) decodeSections(f *File, lenient bool) error {
	if err := c.readReviewers(f); err != nil {
		return err
	}

	s := &c.Scheduler
	zone, err := schedule.LoadZone(f.Timezone)
	if err != nil {
		return c.Errorf([]string{"timezone"}, "%w", err)
	}
	s.Zone = zone

	channels, channelsErr := channel.Decode(Name, &f.Channels, c.valueOf)
	s.Channels = channels

	hookSettings, warnings, hooksErr := hooks.DecodeSettings(Name, &f.Hooks, &f.Plugins, c.valueOf)
	s.Hooks = hookSettings
	c.Warnings = append(c.Warnings, warnings...)

	jobEnv := c.Getenv
	if lenient {
		jobEnv = nil // a job's ${VAR} is for its runs alone
	}
	defaults, defaultsErr := jobs.NewDefaults(s.Home, f.Timezone, Name, strict.Lookup(c.top, "defaults"), jobEnv)
	s.Defaults = defaults

	return errors.Join(channelsErr, hooksErr, defaultsErr)
}
