package main

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/web"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// dashboard is the daemon's HTTP server, if the settings ask for one.
type dashboard struct {
	s      *scheduler.Scheduler
	config web.Config
	server *web.Server // nil without server.listen
}

// webConfig reads the sections server and reviewers, and refuses a port that no token would guard.
func webConfig(c *config.Config) (web.Config, error) {
	if c.Server.Listen == "" {
		return web.Config{}, nil
	}

	tokens := tokenReader{config: c, variables: map[string]string{}}
	at := []string{"server"}
	site := web.Config{
		Listen:      c.Server.Listen,
		Token:       tokens.read(at, c.Server.TokenEnv),
		IntakeToken: tokens.read(at, c.Server.IntakeTokenEnv),
	}
	if site.Token == "" {
		return site, c.Errorf(at, "server.listen is set, but there is no token to guard it; %s", tokenRepair(c.Server.TokenEnv))
	}

	for _, name := range slices.Sorted(maps.Keys(c.Scheduler.Reviewers)) {
		reviewer := c.Scheduler.Reviewers[name]
		if reviewer.TokenEnv == "" { // they decide only on Telegram
			continue
		}
		at := []string{"reviewers", name}
		if name == web.OperatorName {
			return site, c.Errorf(at, "the name %s stands for the operator's token in a draft's history; give this reviewer another", name)
		}
		token := tokens.read(at, reviewer.TokenEnv)
		if token == "" {
			// Only a warning, since removing the variable is how a token is taken away.
			warning := c.Errorf(at, "the reviewer %s has no token, and cannot sign in; %s", name, tokenRepair(reviewer.TokenEnv))
			c.Warnings = append(c.Warnings, warning.Error())
			continue
		}
		site.Reviewers = append(site.Reviewers, web.Reviewer{Name: name, Token: token, Jobs: reviewer.Jobs})
	}
	return site, tokens.err
}

func tokenRepair(variable string) string {
	return "put what `openssl rand -hex 24` prints in .env, as " + variable + "=..."
}

// tokenReader reads tokens from their variables, and gathers what is wrong with them.
type tokenReader struct {
	config    *config.Config
	variables map[string]string // by token
	err       error
}

func (r *tokenReader) read(setting []string, variable string) string {
	token := strings.TrimSpace(r.config.Getenv(variable))
	if token == "" {
		return ""
	}

	var fault string
	if other, taken := r.variables[token]; taken {
		fault = "is that of " + other + " too, so its holder could act as someone else"
	} else if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		fault = "has characters that a browser cannot send"
	}
	if fault != "" {
		r.err = errors.Join(r.err, r.config.Errorf(setting, "the token in %s %s; %s", variable, fault, tokenRepair(variable)))
	}
	r.variables[token] = variable
	return token
}

// listen opens the port, at the address that it had if the setting is the same.
func (d *dashboard) listen(cfg web.Config) error {
	bind := cfg
	if d.server != nil && cfg.Listen == d.config.Listen {
		bind.Listen = d.server.Addr()
	}
	d.close()

	if cfg.Listen != "" {
		server, err := web.Listen(d.s, bind)
		if err != nil {
			return err
		}
		d.server = server
	}
	d.config = cfg
	return nil
}

func (d *dashboard) start() {
	if d.server == nil {
		return
	}
	d.server.Start()
	d.s.Log("info", "server_start", "the dashboard is at http://"+d.server.Addr())

	host, _, _ := net.SplitHostPort(d.server.Addr())
	if !net.ParseIP(host).IsLoopback() {
		d.s.Log("warn", "warning", "server.listen is open to the network, and the token crosses it unencrypted; listen on 127.0.0.1, behind SSH or a TLS proxy")
	}

	d.warnIfShort("the operator's token", d.config.Token)
	d.warnIfShort("the intake token", d.config.IntakeToken)
	for _, reviewer := range d.config.Reviewers {
		d.warnIfShort("the token of the reviewer "+reviewer.Name, reviewer.Token)
	}
}

func (d *dashboard) warnIfShort(whose, token string) {
	if token != "" && len(token) < web.StrongToken {
		d.s.Log("warn", "warning", fmt.Sprintf("%s is short enough to guess; give it %d random characters or more in .env", whose, web.StrongToken))
	}
}

// reload moves to new settings, which ends all event streams. If the new address
// cannot be had, the old one serves on, but under the new tokens.
func (d *dashboard) reload(cfg web.Config) error {
	if reflect.DeepEqual(cfg, d.config) && (d.server != nil || cfg.Listen == "") {
		return nil
	}
	old := d.server
	err := d.listen(cfg)
	if err != nil && old != nil {
		cfg.Listen = old.Addr()
		_ = d.listen(cfg) // the first error is the one to mend
	}
	d.start()
	return err
}

func (d *dashboard) close() {
	if d.server != nil {
		d.server.Close()
		d.server = nil
	}
}
