package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestOnlyWhatIsSurelyMissingFailsAScript(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"fetch": 0o700, "python3": 0o700, "plain.py": 0o600} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	variables := map[string]string{"HERE": dir}

	for script, want := range map[string]string{
		"absent --all":                     Fail,
		"fetch | absent":                   Fail,
		"set -e; fetch && absent":          Fail,
		"exec ./absent":                    Fail,
		"./plain.py":                       Fail,
		`"$HERE/absent"`:                   Fail,
		"python3 absent.py":                Fail,
		"fetch 'unclosed":                  Warn,
		"A=1 fetch | python3 -c 'pass'":    OK,
		"python3 plain.py":                 OK,
		"command -v absent && absent":      OK,
		"absent || true":                   OK,
		"cd elsewhere && ./absent":         OK,
		"fetch && ./built":                 OK,
		"PATH=/opt/bin absent":             OK,
		`"$UNKNOWN/absent"`:                OK,
		"$(fetch)":                         OK,
		"helper() { fetch; }; helper":      OK,
		"if [ -e flag ]; then absent; fi ": OK,
	} {
		reader := scriptReader{workdir: dir, path: dir, getenv: func(name string) string { return variables[name] }}
		if got := reader.check(&jobs.Job{Script: script}); got.Status != want {
			t.Errorf("%s: got %+v, want %s", script, got, want)
		}
	}
}
