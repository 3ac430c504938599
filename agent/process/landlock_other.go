//go:build !linux

package process

import (
	"os"
	"runtime"
)

const socketCloseOnExec = 0

func probe() Support { return unsupported(runtime.GOOS + " has no Landlock") }

func systemFiles() []string { return nil }

func newRuleset(int, []Grant, []string, bool) (*os.File, error) { return nil, ErrCannotConfine }
