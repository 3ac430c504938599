package settings

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
)

func TestTheNamedHomeBeatsTheVariable(t *testing.T) {
	fromVariable := t.TempDir()
	named := t.TempDir()
	t.Setenv("NIGHTJAR_HOME", fromVariable)

	for argument, want := range map[string]string{"": fromVariable, named: named} {
		cfg, _, err := Load(argument)
		if err != nil || cfg.Home != want {
			t.Errorf("Load(%q) has the home %q, %v; want %q", argument, cfg.Home, err, want)
		}
	}
}

func TestAMissingHomeIsAnError(t *testing.T) {
	_, _, err := Load(filepath.Join(t.TempDir(), "typo"))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
