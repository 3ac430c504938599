package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/terminal"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const chatHelp = `/retry                  send your last message again
/undo                   take back your last message and its reply; what its calls did stays done
/verify on|off|status   switch the verifier's reviews, or sum them up
/help                   this list
/quit                   leave, as Ctrl-D does
Ctrl-C stops a turn.`

func chatCommand(a *app) *cobra.Command {
	var opts scheduler.ChatOptions
	cmd := &cobra.Command{
		Use:   "chat [JOB]",
		Short: "Talk to an agent that has a job's tools and policy",
		Long: "Talk to an agent that has a job's tools and policy. The chat is stored like a run.\n" +
			"From a pipe, each line is a message, and a call that needs approval is denied.\n\n" + chatHelp,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Job = cmp.Or(args...)
			return a.chat(cmd.Context(), opts)
		},
	}
	cmd.Flags().StringVar(&opts.Resume, "resume", "", "carry on from this run's conversation")
	return cmd
}

func (a *app) chat(ctx context.Context, opts scheduler.ChatOptions) error {
	if err := a.load(work); err != nil {
		return err
	}
	c := &chat{app: a, tty: terminal.New()}
	opts.Person = *a.attend(c.tty)
	opts.Stream = c.stream
	opts.Show = c.show
	s, err := a.open(work)
	if err != nil {
		return err
	}

	// Ctrl-C stops only a turn, so it is not among the signals that end the chat.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signalled, stopListening := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stopListening()
	stopWaiting := context.AfterFunc(signalled, func() { cancel(scheduler.ErrShutdown) })
	defer stopWaiting()

	c.Chat, err = s.Chat(ctx, opts)
	if err != nil {
		return err
	}
	return c.close(c.converse(ctx))
}

// chat joins a conversation to the terminal. Replies go to stdout, and the rest to stderr.
type chat struct {
	*scheduler.Chat
	app *app
	tty *terminal.Terminal

	mu       sync.Mutex
	streamed strings.Builder // of this turn
	midLine  bool
}

func (c *chat) converse(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ignored := make(chan os.Signal, 1) // a Ctrl-C between a turn and the prompt must not kill
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)
	go func() {
		<-c.Done()
		cancel()
	}()

	for _, step := range c.History() {
		if step.Kind == "user" {
			step.Text = "> " + step.Text
		}
		c.print(step.Text)
	}

	if c.tty.Attended() {
		tell("info", "Type a message, or /help.")
	}
	for ctx.Err() == nil {
		// Between turns there is nothing for Ctrl-C to stop but a pipe that is silent.
		waiting, stopListening := signal.NotifyContext(ctx, os.Interrupt)
		line, err := c.tty.Edit(waiting, "> ")
		stopListening()
		switch {
		case errors.Is(err, terminal.ErrInterrupted):
			tell("info", "\nTo leave, type /quit or Ctrl-D.")
			continue
		case errors.Is(err, context.Canceled) && ctx.Err() == nil && c.tty.Attended():
			continue
		case err == nil:
			err = c.handleLine(ctx, line)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// handleLine carries out a command, or sends a message. io.EOF ends the chat.
func (c *chat) handleLine(ctx context.Context, line string) error {
	command := strings.ToLower(strings.Join(strings.Fields(line), " "))
	switch command {
	case "":
	case "/quit", "/exit":
		return io.EOF
	case "/help":
		c.print(chatHelp)
	case "/verify on", "/verify off":
		c.SetVerifier(command == "/verify on")
		c.print("The verifier is " + strings.TrimPrefix(command, "/verify ") + ".")

	case "/verify", "/verify status":
		return c.printVerifier()
	case "/undo", "/retry":
		typed, ok := c.Undo()
		if !ok {
			c.print("There is no message yet.")
			return nil
		}
		if command == "/retry" {
			return c.turn(ctx, typed)
		}
		c.tty.Recall(typed)
		c.print("Taken back: " + typed)

	default:
		firstWord, _, _ := strings.Cut(command, " ")
		looksLikeCommand := strings.LastIndexByte(firstWord, '/') == 0 // a path has more slashes
		if !looksLikeCommand {
			return c.turn(ctx, line)
		}
		tell("info", fmt.Sprintf("%s is not a command; see /help. Nothing was sent.", strings.TrimSpace(line)))
	}
	return nil
}

func (c *chat) printVerifier() error {
	on, summaries := c.Verifier()
	if on {
		c.print("The verifier is on.")
	} else {
		c.print("The verifier is off.")
	}
	defer c.app.out.Flush()
	return c.app.printVerifiers(summaries)
}

func (c *chat) turn(ctx context.Context, text string) error {
	ctx, stopListening := signal.NotifyContext(ctx, os.Interrupt)
	defer stopListening()
	c.streamed.Reset()
	reply, err := c.Say(ctx, text)
	c.print("")
	if !strings.HasSuffix(strings.TrimSpace(c.streamed.String()), reply.Text) {
		c.print(reply.Text)
	}

	if c.app.json {
		err = errors.Join(err, c.app.emit(reply), c.app.out.Flush())
	}
	if reply.Status != jobs.OK || reply.Reason != "" {
		tell("info", fmt.Sprintf("[%s] %s", reply.Status, reply.Reason))
	}

	if reply.Drafts > 0 {
		tell("info", fmt.Sprintf("Drafts made: %d. See nightjar outbox list.", reply.Drafts))
	}
	if ctx.Err() != nil {
		return nil // only the turn was stopped
	}
	return err
}

func (c *chat) stream(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.app.json || text == "" {
		return
	}
	c.streamed.WriteString(text)
	c.midLine = !strings.HasSuffix(text, "\n")
	fmt.Print(clean(text))
}

// print ends the line that is being streamed, and writes text on lines of its own.
func (c *chat) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.midLine {
		c.midLine = false
		fmt.Println()
	}
	if text != "" && c.app.json {
		tell("info", text)
	} else if text != "" {
		fmt.Println(clean(text))
	}
}

func (c *chat) show(step jobs.Step) {
	c.print("")
	tell("info", fmt.Sprintf("  [%s] %s", step.Kind, step.Text))
}

// close ends the run. chatErr is what ended the chat, if it was an error.
func (c *chat) close(chatErr error) error {
	run, closeErr := c.Close()
	err := cmp.Or(chatErr, closeErr)
	if err == nil && c.app.json {
		err = c.app.emit(run)
	}

	tell("info", "To carry on: nightjar chat --resume "+c.ID())
	if err == nil && run.Status != jobs.OK {
		return errSilent
	}
	return err
}
