package approval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// maxTries is how often a prompt is put before unclear answers deny.
const maxTries = 3

// Prompt returns a Policy.Ask that shows each request on out and takes the
// answer from readLine, which must return when its ctx ends. Pass a nil
// readLine where there is no terminal: every request is then denied.
func Prompt(out io.Writer, readLine func(ctx context.Context, prompt string) (string, error)) func(context.Context, Request) Choice {
	return func(ctx context.Context, req Request) Choice {
		if out == nil || readLine == nil {
			return ChoiceNotifyFailed
		}
		shown := fmt.Sprintf("\nApproval needed:\n%s\nReason: %s (%s)\n", indent(req.Command), visible(req.Reason), visible(req.Rule))
		if req.Grant == req.Rule {
			shown += fmt.Sprintf("Allowing it more than once allows every call under %s.\n", visible(req.Rule))
		}
		if _, err := io.WriteString(out, shown); err != nil {
			return ChoiceNotifyFailed
		}

		for range maxTries {
			line, err := readLine(ctx, "Allow? [o]nce, this [c]onversation, [a]lways, [d]eny: ")
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				fmt.Fprintln(out, "\nNo answer in time: denied.")
				return ChoiceTimeout
			}

			if err != nil {
				fmt.Fprintln(out, "\nDenied.")
				return ChoiceCancelled
			}

			switch strings.ToLower(strings.TrimSpace(line)) {
			case "o", "once", "y", "yes":
				return ChoiceOnce
			case "c", "conversation", "this conversation", "s", "session":
				return ChoiceSession
			case "a", "always":
				return ChoiceAlways
			case "d", "deny", "n", "no", "":
				return ChoiceDeny
			}
			fmt.Fprintln(out, "Answer o, c, a or d.")
		}
		return ChoiceDeny
	}
}

// indent marks every line, so that a command cannot pose as the prompt's own text.
func indent(command string) string {
	lines := strings.Split(strings.TrimRight(command, "\n"), "\n")
	for i, line := range lines {
		lines[i] = "  | " + visible(line)
	}
	return strings.Join(lines, "\n")
}

// visible spells out the characters that a terminal would obey or hide.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
