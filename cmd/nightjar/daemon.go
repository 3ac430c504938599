package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/gc"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/systemd"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/web"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func daemonCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Run the schedules until SIGTERM",
		Long: "Run the schedules until SIGTERM or Ctrl-C, which lets runs go on for scheduler.drain;\n" +
			"a second signal interrupts them at once. Job files are picked up as they change,\n" +
			"and settings on SIGHUP or when .env changes.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.daemon(cmd.Context()) },
	}

	cmd.Flags().String("listen", "", "serve the dashboard on HOST:PORT (overrides server.listen)")
	cmd.Flags().String("node", "", "this machine's name in a cluster (overrides database.node)")
	for _, name := range []string{"listen", "node"} {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{config.Overrides: {}}
	}
	return cmd
}

func (a *app) daemon(ctx context.Context) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log reader that went away is no reason to die

	if err := a.load(work); err != nil {
		return err
	}
	told := len(a.config.Warnings)
	site, err := webConfig(a.config)
	if err != nil {
		return usageError{err}
	}
	for _, warning := range a.config.Warnings[told:] {
		tell("warn", warning)
	}

	stderr := newConsole()
	defer stderr.close()
	a.config.Scheduler.Tell = stderr.tell
	s, err := a.open(work)
	if err != nil {
		return err
	}

	// The port comes first, so that a daemon which cannot have it claims no slot.
	board := &dashboard{s: s}
	if err := board.listen(site); err != nil {
		return err
	}
	defer board.close()

	return a.serve(ctx, s, board, signals)
}

// serve runs the schedules, and meanwhile answers signals and edits of .env.
func (a *app) serve(ctx context.Context, s *scheduler.Scheduler, board *dashboard, signals <-chan os.Signal) error {
	ctx, drain := context.WithCancel(ctx)
	defer drain()

	// Garbage that piles up while the jobs load leaves them spread thinly over the heap for good.
	const loadingGCPercent = 40
	debug.SetGCPercent(loadingGCPercent)

	ready := make(chan struct{})
	abort := make(chan struct{})
	served := make(chan error, 1)
	opts := scheduler.ServeOptions{Ready: func() { close(ready) }, Abort: abort}
	opts.Beat, opts.BeatEvery = systemd.Watchdog()
	go func() { served <- s.Serve(ctx, opts) }()

	select {
	case err := <-served:
		return err
	case <-ready:
	}
	debug.SetGCPercent(gc.UsualPercent)
	board.start()
	systemd.Ready()
	dropStartupPages()

	envTouched, stopWatching := watchEnv(s, a.start.Home)
	defer stopWatching()

	stops := 0
	for {
		select {
		case err := <-served:
			return err
		case <-envTouched:
			if stops == 0 && a.config.EnvChanged() {
				a.reload(s, board)
			}

		case got := <-signals:
			if got == syscall.SIGHUP {
				if stops == 0 {
					a.reload(s, board)
				}
				continue
			}

			stops++
			switch stops {
			case 1:
				systemd.Stopping()
				drain()
			case 2:
				close(abort)
			}
		}
	}
}

// watchEnv returns a channel that fires when .env was touched. If the file cannot be
// watched, the operator is told and the channel never fires.
func watchEnv(s *scheduler.Scheduler, home string) (touched <-chan struct{}, stop func()) {
	watcher, err := config.WatchEnv(home)
	if err != nil {
		const warning = "cannot watch .env (%v), so send SIGHUP after you change it; or raise fs.inotify.max_user_instances and restart"
		s.Log("warn", "warning", fmt.Sprintf(warning, err))
		return nil, func() {}
	}
	return watcher.Touched(), watcher.Close
}

// reload reads config.yaml and .env again, and logs how it went.
func (a *app) reload(s *scheduler.Scheduler, board *dashboard) {
	systemd.Reloading()
	defer systemd.Ready()

	site, err := a.reloadScheduler(s)
	if err != nil {
		s.Log("error", "reload_failed", fmt.Sprintf("%v (the last good settings stay in force)", err))
		return
	}
	for _, warning := range a.config.Warnings {
		s.Log("warn", "warning", warning)
	}

	if err := board.reload(site); err != nil {
		s.Log("error", "reload_failed", fmt.Sprintf("%v (all other settings were reloaded)", err))
		return
	}
	s.Log("info", "reloaded", "the settings were reloaded")
}

// reloadScheduler puts fresh settings in force, and returns the dashboard's part of them.
func (a *app) reloadScheduler(s *scheduler.Scheduler) (web.Config, error) {
	fresh, err := config.Load(a.start, false)
	if err != nil {
		return web.Config{}, err
	}
	site, err := webConfig(fresh)
	if err != nil {
		return web.Config{}, err
	}

	fresh.Scheduler.Tell = a.config.Scheduler.Tell
	if err := s.Reload(fresh.Scheduler); err != nil {
		return web.Config{}, err
	}
	a.config = fresh
	return site, nil
}
