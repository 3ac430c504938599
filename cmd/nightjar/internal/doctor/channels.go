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
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/channel"
)

func (e *exam) channels(ctx context.Context) []Result {
	if len(e.cfg.Channels) == 0 {
		return []Result{passed("channels", "", "none is set")}
	}

	var checks []check
	for _, name := range slices.Sorted(maps.Keys(e.cfg.Channels)) {
		checks = append(checks, func(ctx context.Context) []Result {
			detail, err := e.channel(ctx, e.cfg.Channels[name])
			if err != nil {
				return []Result{Fault("channels", name, Fail, err.Error(), "mend it under channels in config.yaml")}
			}
			return []Result{passed("channels", name, detail)}
		})
	}
	return together(ctx, checks...)
}

// channel goes as far as it can without sending anything.
func (e *exam) channel(ctx context.Context, c channel.Config) (string, error) {
	if err := c.Check(e.getenv); err != nil {
		return "", err
	}

	switch c.Type {
	case "file":
		return "can be written", writable(e.inHome(c.Path))
	case "command":
		return "is set; its command was not run", e.findProgram(c.Command[0])
	case "email":
		port := 587
		if c.TLS == "tls" {
			port = 465
		}
		return connect(ctx, net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, port))))
	}

	address := cmp.Or(c.URL, strings.TrimSpace(e.getenv(c.URLEnv)), c.BaseURL)
	if address == "" {
		return "has its token; the service was not called", nil
	}
	return connectToURL(ctx, address)
}

func (e *exam) inHome(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.cfg.Home, path)
}

// findProgram looks for a command's program if it is named by a plain path. Any
// other first word could be the shell's own.
func (e *exam) findProgram(command string) error {
	program, _, _ := strings.Cut(strings.TrimSpace(command), " ")
	if !strings.Contains(program, "/") || strings.ContainsAny(program, `$~"'=(<>;`) {
		return nil
	}
	if !runnable(e.inHome(program)) {
		return fmt.Errorf("%s cannot be run; put it there, and chmod +x it", program)
	}
	return nil
}

// connectToURL connects to the host of an address, which may hold templates, and sends nothing.
func connectToURL(ctx context.Context, address string) (string, error) {
	fixed, _, _ := strings.Cut(address, "{{")
	u, err := url.Parse(fixed)
	if err != nil || u.Hostname() == "" {
		return "", errors.New("its address is no URL; write one that starts with https://")
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); proxy != nil {
		return "is set, behind a proxy; the server was not called", nil
	}
	return connect(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
}

func connect(ctx context.Context, address string) (string, error) {
	conn, err := (&net.Dialer{Timeout: checkTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%w; check its address, and that the server is running", err)
	}
	return address + " takes connections; nothing was sent", conn.Close()
}
