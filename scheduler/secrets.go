package scheduler

import (
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// secrets lists the values that the settings name as secret, and those of the
// variables and headers that show themselves to be.
func secrets(cfg Config, set *services.Set) []string {
	all := slices.Concat(set.LLM.Secrets(), cfg.Secrets, cfg.Hooks.Secrets)
	for _, name := range cfg.Hooks.SecretEnv {
		all = append(all, set.Getenv(name))
	}
	for _, c := range cfg.Channels {
		values, _ := c.Secrets(set.Getenv)
		all = append(all, values...)
	}
	for _, tool := range cfg.HTTPTools {
		all = append(all, tool.Secrets()...)
	}

	addIfSecret := func(name, value string) {
		if logs.IsSecret(name, value) {
			all = append(all, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for _, pair := range cfg.Environ {
		name, value, _ := strings.Cut(pair, "=")
		addIfSecret(name, value)
	}
	for _, server := range cfg.MCPServers {
		for _, pairs := range []map[string]string{server.Env, server.Headers} {
			for name, value := range pairs {
				addIfSecret(name, value)
			}
		}
	}
	return all
}
