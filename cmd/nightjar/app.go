package main

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// app is what the commands share.
type app struct {
	start  config.Start
	json   bool
	called bool          // the command line was accepted, so an error is the command's own
	out    *bufio.Writer // stdout; flushed at exit
	config *config.Config
	opened *scheduler.Scheduler
}

func newApp() *app { return &app{out: bufio.NewWriter(os.Stdout)} }

// use says what a command does with the home.
type use int

const (
	inspect use = iota // reads the settings and job files alone
	read               // reads the ledger too
	steer              // writes the ledger; must not send if config.Unset is set
	work               // runs jobs, so every ${VAR} must be set and warnings are shown
)

func (u use) access() scheduler.Access {
	switch u {
	case inspect:
		return scheduler.NoLedger
	case read:
		return scheduler.ReadOnly
	}
	return scheduler.ReadWrite
}

// load reads the settings, once. A command may change a.config between load and open.
func (a *app) load(u use) error {
	if a.config != nil {
		return nil
	}
	if err := a.start.CheckHome(); err != nil && u != inspect {
		return usageError{err}
	}
	loaded, err := config.Load(a.start, u != work)
	if err != nil {
		return usageError{err}
	}

	a.config = loaded
	a.config.Scheduler.Access = u.access()
	a.config.Scheduler.Tell = tell
	if u == work {
		for _, warning := range a.config.Warnings {
			tell("warn", warning)
		}
	}
	return nil
}

// open opens the home. It is closed when the command has returned.
func (a *app) open(u use) (*scheduler.Scheduler, error) {
	err := a.load(u)
	if err == nil && a.opened == nil {
		a.opened, err = scheduler.Open(a.config.Scheduler)
	}
	return a.opened, err
}

func (a *app) close() {
	_ = a.out.Flush() // nowhere is left to say so
	if a.opened != nil {
		a.opened.Close()
	}
}

// interruptible ends on Ctrl-C, which cancels a run, or on SIGTERM or SIGHUP, which
// interrupt it. A second signal kills.
func interruptible(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}

	go func() {
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
		case got := <-signals:
			if got != os.Interrupt {
				cancel(scheduler.ErrShutdown)
			}
			cancel(nil)
		}
	}()
	return ctx, func() { cancel(nil) }
}
