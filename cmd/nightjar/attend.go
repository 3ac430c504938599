package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/terminal"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// attend returns the person at this process's terminal. Call it between load and open.
func (a *app) attend(tty *terminal.Terminal) *scheduler.Person {
	person := &scheduler.Person{
		Ask:      approval.Prompt(nil, nil),
		Remember: func(entry string) error { return config.Allow(a.start.Home, entry) },
	}
	if !tty.Attended() {
		return person
	}

	prompt := approval.Prompt(os.Stderr, tty.Answer)
	person.Ask = func(ctx context.Context, req approval.Request) approval.Choice {
		choice := approval.ChoiceTimeout
		tty.Alone(ctx, func() { choice = prompt(ctx, req) })
		return choice
	}

	timeout := a.config.Scheduler.Approvals.Timeout
	a.config.Scheduler.AskHook = func(event, command string) (yes, answered bool) {
		return askHookConsent(tty, timeout, event, command)
	}
	return person
}

func askHookConsent(tty *terminal.Terminal, timeout time.Duration, event, command string) (yes, answered bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	tty.Alone(ctx, func() {
		fmt.Fprintf(os.Stderr, "\nA hook on %s is not approved yet. It would run outside the sandbox, with your rights:\n  | %q\n", event, command)
		line, err := tty.Answer(ctx, "Allow it from now on? [y/N]: ")
		answer := strings.ToLower(strings.TrimSpace(line))
		yes = answer == "y" || answer == "yes"
		answered = err == nil
	})
	return yes, answered
}
