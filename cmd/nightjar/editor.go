package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/terminal"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// inEditor lets the person change text, and gives save the result if it differs.
// After an error, what they wrote stays in a file that the error names.
func (a *app) inEditor(ctx context.Context, name string, text []byte, save func([]byte) error) (changed bool, err error) {
	dir, err := os.MkdirTemp("", "nightjar-edit-")
	if err != nil {
		return false, err
	}
	path := filepath.Join(dir, name)
	changed, err = a.editUntilSaved(ctx, path, text, save)

	unsaved, readErr := os.ReadFile(path)
	if err != nil && readErr == nil && !bytes.Equal(unsaved, text) {
		return false, fmt.Errorf("%w\nNothing was saved. Your version is in %s", err, path)
	}
	_ = os.RemoveAll(dir) // a stray temporary folder is no failure
	return changed, err
}

// editUntilSaved offers the editor again for as long as save finds the text invalid.
func (a *app) editUntilSaved(ctx context.Context, path string, text []byte, save func([]byte) error) (changed bool, err error) {
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return false, err
	}

	tty := terminal.New()
	for {
		edited, err := a.runEditor(path)
		if err != nil || bytes.Equal(edited, text) {
			return false, cmp.Or(err, ctx.Err())
		}
		err = save(edited)
		if !errors.Is(err, scheduler.ErrInvalid) || !tty.Attended() {
			return err == nil, err
		}

		tell("error", err.Error())
		answer, askErr := tty.Answer(ctx, "Edit it again? [Y/n] ")
		if askErr != nil || strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "n") {
			return false, err
		}
	}
}

func (a *app) runEditor(path string) ([]byte, error) {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	if editor == "" && !terminal.New().Attended() {
		return nil, usagef("there is no terminal to edit on, and EDITOR is not set; run this on a terminal")
	}
	editor = cmp.Or(editor, "vi")
	cmd := exec.Command("/bin/sh", "-c", editor+` "$1"`, "sh", path) // as git does, so that it may have arguments
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if a.json {
		cmd.Stdout = os.Stderr
	}

	if err := errors.Join(a.out.Flush(), cmd.Run()); err != nil {
		return nil, fmt.Errorf("the editor %s failed (%w); set EDITOR to the one that you use", editor, err)
	}
	return os.ReadFile(path)
}
