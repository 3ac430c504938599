package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:              "version",
		Short:            "Print the version",
		Args:             takes(0, 0),
		PersistentPreRun: func(*cobra.Command, []string) { a.called = true }, // needs no home
		RunE: func(*cobra.Command, []string) error {
			var version, commit string
			if info, ok := debug.ReadBuildInfo(); ok {
				version = info.Main.Version
				for _, setting := range info.Settings {
					if setting.Key == "vcs.revision" {
						commit = setting.Value
					}
				}
			}

			version = cmp.Or(version, "(devel)")
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.json {
				return a.emit(map[string]string{"version": version, "commit": commit, "go": runtime.Version(), "platform": platform})
			}
			a.printf("nightjar %s %s %s\n", version, runtime.Version(), platform)
			return nil
		},
	}
}
