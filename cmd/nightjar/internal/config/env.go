package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/systemd"
)

// EnvName is the file of variables, in the home.
const EnvName = ".env"

// loadEnv gathers the variables: the process's own, over systemd's credentials, over
// .env. It returns the last two, which are the stored ones.
func (c *Config) loadEnv() (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(c.Scheduler.Home, EnvName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unreadable(err)
	}
	c.dotEnv = text

	stored, err := parseDotEnv(text)
	if err != nil {
		return nil, err
	}
	maps.Copy(stored, systemd.Credentials())

	for _, name := range yoloVariables {
		if _, set := stored[name]; set {
			delete(stored, name)
			warning := fmt.Sprintf(".env: %s is ignored here; YOLO comes only from --yolo or the process's own environment", name)
			c.Warnings = append(c.Warnings, warning)
		}
	}
	for name, value := range stored {
		if mayBeSecret(name, value) {
			c.Scheduler.Private = append(c.Scheduler.Private, value)
		}
	}

	c.env = withProcessEnv(stored)
	c.Scheduler.Environ = nil
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		c.Scheduler.Environ = append(c.Scheduler.Environ, name+"="+c.env[name])
	}
	return stored, nil
}

// withProcessEnv lays the process's variables over the stored ones. An empty one hides nothing.
func withProcessEnv(stored map[string]string) map[string]string {
	all := maps.Clone(stored)
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if !systemd.Private(name) && (value != "" || all[name] == "") {
			all[name] = value
		}
	}
	return all
}

// EnvChanged reports whether .env now holds other text than these settings were read
// from. A file that is gone has not changed: an editor may be about to write it anew.
func (c *Config) EnvChanged() bool {
	text, err := os.ReadFile(filepath.Join(c.Scheduler.Home, EnvName))
	return !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(text, c.dotEnv)
}

// mayBeSecret takes all of .env for secret, but for plain words, paths and our own
// settings, whose masking would spoil the logs.
func mayBeSecret(name, value string) bool {
	plain := len(value) < 12 && !strings.ContainsAny(value, "0123456789") || strings.HasPrefix(value, "/")
	return !plain && !slices.Contains([]string{"TZ", "LANG", "PATH", "OPENAI_BASE_URL", "NIGHTJAR_MODEL_DEFAULT", "NIGHTJAR_TIMEZONE", "NIGHTJAR_SERVER_LISTEN", "NIGHTJAR_DATABASE_NODE"}, name)
}
