package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func oauthCommand(a *app) *cobra.Command {
	return helpGroup("oauth", "Sign in to mailboxes and APIs", &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to an entry of oauth, and keep its tokens",
		Long: "Print an address to sign in at, and wait for the browser to come back.\n" +
			"If the browser is on another machine, paste the address that it ends at.\n" +
			"A daemon uses the new tokens at once.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.oauthLogin(cmd, args[0]) },
	})
}

// loginStep is a line of `oauth login --json`.
type loginStep struct {
	Name   string `json:"name"`
	Status string `json:"status"`        // waiting, signed_in, or expires if there is no refresh token
	URL    string `json:"url,omitempty"` // where to sign in
}

func (a *app) oauthLogin(cmd *cobra.Command, name string) error {
	s, err := a.open(inspect)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	pasted := make(chan string)
	lasting, err := s.Login(ctx, name, scheduler.Browser{
		Open: func(address string) {
			a.showLoginAddress(name, address)
			go readPasted(pasted)
		},
		Pasted: pasted,
		Retry:  func(err error) { tell("warn", err.Error()) },
	})
	if ctx.Err() != nil {
		return errSilent
	}
	if err != nil {
		return fmt.Errorf("oauth %s: %w", name, err)
	}

	done := loginStep{Name: name, Status: "signed_in"}
	if !lasting {
		done.Status = "expires"
		tell("warn", "the server gave no refresh token, so this login ends with its access token; add the scope for that, often offline_access, and sign in again")
	}
	if a.json {
		return a.emit(done)
	}
	a.printf("Signed in to %s.\n", name)
	return nil
}

func (a *app) showLoginAddress(name, address string) {
	if a.json {
		_ = a.emit(loginStep{Name: name, Status: "waiting", URL: address}) // the last line reports a broken output
	} else {
		a.printf("Open this address in a browser, and sign in:\n\n%s\n\n", address)
		a.printf("A browser on another machine ends at a page that does not load. Paste that page's address here.\n")
	}
	_ = a.out.Flush()
}

// readPasted passes on the lines of the standard input, until the process ends.
func readPasted(pasted chan<- string) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if strings.TrimSpace(lines.Text()) != "" {
			pasted <- lines.Text()
		}
	}
}
