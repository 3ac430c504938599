package main

import (
	"fmt"
	"net"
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

// webConfig reads the section server, and refuses a port that no token would guard.
func webConfig(c *config.Config) (web.Config, error) {
	if c.Server.Listen == "" {
		return web.Config{}, nil
	}
	w := web.Config{Listen: c.Server.Listen, Token: strings.TrimSpace(c.Getenv(c.Server.TokenEnv)), IntakeToken: strings.TrimSpace(c.Getenv(c.Server.IntakeTokenEnv))}
	const repair = "put what `openssl rand -hex 24` prints in .env, as"
	switch at := []string{"server"}; {
	case w.Token == "":
		return w, c.Errorf(at, "server.listen is set, but there is no token to guard it; %s %s=...", repair, c.Server.TokenEnv)
	case w.Token == w.IntakeToken:
		return w, c.Errorf(at, "the intake token is the operator's too, so a form could approve drafts; %s %s=...", repair, c.Server.IntakeTokenEnv)
	case strings.ContainsFunc(w.Token, func(r rune) bool { return r < ' ' || r > '~' }):
		return w, c.Errorf(at, "the token has characters that a browser cannot send; %s %s=...", repair, c.Server.TokenEnv)
	}
	return w, nil
}

// listen opens the port, at the address that it had if the setting is the same.
func (d *dashboard) listen(cfg web.Config) (err error) {
	bind := cfg
	if d.server != nil && cfg.Listen == d.config.Listen {
		bind.Listen = d.server.Addr()
	}
	d.close()
	if cfg.Listen != "" {
		d.server, err = web.Listen(d.s, bind)
	}
	if err == nil {
		d.config = cfg
	}
	return err
}

func (d *dashboard) start() {
	if d.server == nil {
		return
	}
	d.server.Start()
	d.s.Log("info", "server_start", "the dashboard is at http://"+d.server.Addr())
	if host, _, _ := net.SplitHostPort(d.server.Addr()); !net.ParseIP(host).IsLoopback() {
		d.s.Log("warn", "warning", "server.listen is open to the network, and the token crosses it unencrypted; listen on 127.0.0.1, behind SSH or a TLS proxy")
	}
	if n := len(d.config.IntakeToken); len(d.config.Token) < web.StrongToken || n > 0 && n < web.StrongToken {
		d.s.Log("warn", "warning", fmt.Sprintf("a token of the server is short enough to guess; give it %d random characters or more", web.StrongToken))
	}
}

// reload moves to new settings, which ends all event streams. If the new address
// cannot be had, the old one serves on, but under the new tokens.
func (d *dashboard) reload(cfg web.Config) error {
	if cfg == d.config && (d.server != nil || cfg.Listen == "") {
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
