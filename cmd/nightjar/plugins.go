package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/hooks"
)

func pluginsCommand(a *app) *cobra.Command {
	return helpGroup("plugins", "See the Python plugins", &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Load the enabled plugins, and show each one's state, hooks, tools and load error",
		Args:    cobra.NoArgs,
		RunE: a.withHooks(func(cmd *cobra.Command, d *hooks.Dispatcher, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			plugins := d.Plugins(ctx)
			if len(plugins) == 0 {
				tell("info", "No plugins. Try nightjar init --example memory.")
			}

			return printEach(a, plugins, func(p hooks.Plugin) {
				a.printf("%s: %s\n", strings.TrimSpace(p.Name+" "+p.Version), p.State)
				for _, part := range [][2]string{
					{"about", p.Description}, {"hooks", strings.Join(p.Hooks, ", ")}, {"tools", strings.Join(p.Tools, ", ")},
					{"error", p.Error}, {"warnings", strings.Join(p.Warnings, "; ")},
				} {
					if part[1] != "" {
						a.printf("  %s: %s\n", part[0], part[1])
					}
				}
			})
		}),
	})
}
