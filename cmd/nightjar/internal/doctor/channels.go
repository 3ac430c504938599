package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/channel"
)

func (e *exam) channels(ctx context.Context) []Result {
	if len(e.cfg.Channels) == 0 {
		return []Result{{"channels", "", OK, "none is set", ""}}
	}
	var checks []check
	for _, name := range slices.Sorted(maps.Keys(e.cfg.Channels)) {
		checks = append(checks, func(ctx context.Context) []Result {
			detail, err := e.channel(ctx, e.cfg.Channels[name])
			if err != nil {
				return []Result{Fault("channels", name, Fail, err.Error(), "mend it under channels in config.yaml")}
			}
			return []Result{{"channels", name, OK, detail, ""}}
		})
	}
	return together(ctx, checks...)
}

// channel goes as far as it can without sending anything.
func (e *exam) channel(ctx context.Context, c channel.Config) (string, error) {
	if err := c.Check(e.getenv); err != nil {
		return "", err
	}
	inHome := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(e.cfg.Home, path)
	}
	switch c.Type {
	case "file":
		return "can be written", writable(inHome(c.Path))
	case "command":
		// Only a program that is named by a plain path can be told from a shell's own words.
		if program, _, _ := strings.Cut(strings.TrimSpace(c.Command[0]), " "); strings.Contains(program, "/") && !strings.ContainsAny(program, `$~"'=(<>;`) {
			if _, err := exec.LookPath(inHome(program)); err != nil {
				return "", fmt.Errorf("%s cannot be run; put it there, and chmod +x it", program)
			}
		}
		return "is set; its command was not run", nil
	case "email":
		port := 587
		if c.TLS == "tls" {
			port = 465
		}
		return connect(ctx, net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, port))))
	}
	address, _, _ := strings.Cut(cmp.Or(c.URL, strings.TrimSpace(e.getenv(c.URLEnv)), c.BaseURL), "{{")
	if address == "" {
		return "has its token; the service was not called", nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return "", errors.New("its address is no URL; write one that starts with https://")
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); proxy != nil {
		return "is set, behind a proxy; the server was not called", nil
	}
	return connect(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
}

func connect(ctx context.Context, address string) (string, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%w; check its address, and that the server is running", err)
	}
	return address + " takes connections; nothing was sent", conn.Close()
}
