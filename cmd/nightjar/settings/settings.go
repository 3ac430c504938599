// Package settings reads a home's config.yaml and .env for a Go program that embeds
// package scheduler. It is the code that the nightjar command reads them with.
package settings

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// Load returns the Config that `nightjar daemon --home home` would run by, to give to
// [scheduler.Open] or [scheduler.Scheduler.Reload]. An empty home is $NIGHTJAR_HOME,
// or else ~/.nightjar. The process's environment and systemd's credentials count as
// they do for the command, NIGHTJAR_YOLO_MODE included.
//
// An error names the file and the line. A home that does not exist is an error too,
// since a mistyped path would otherwise run with none of its rules. The warnings are
// for the operator to read.
func Load(home string) (cfg scheduler.Config, warnings []string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("home", home, "")
	flags.Lookup("home").Changed = home != ""
	start, err := config.ReadStart(flags)
	if err != nil {
		return scheduler.Config{}, nil, err
	}
	if _, err := os.Stat(start.Home); err != nil {
		return scheduler.Config{}, nil, fmt.Errorf("%w; make the home with nightjar init, or name another", err)
	}

	loaded, err := config.Load(start, false)
	if err != nil {
		return scheduler.Config{}, nil, err
	}
	return loaded.Scheduler, loaded.Warnings, nil
}
