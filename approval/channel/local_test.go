package channel

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

func TestFile(t *testing.T) {
	home := t.TempDir()
	c, path := channel(t, "type: file\npath: out/crm/sent.jsonl"), filepath.Join(home, "out/crm/sent.jsonl")
	_ = try(t, c, home, draft(), nil)
	if err := os.Truncate(path, 10); err != nil { // as a crash would leave it
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := Send(t.Context(), c, Env{Home: home}, draft()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	data, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")[1:]
	for _, line := range lines {
		if !json.Valid([]byte(line)) || gjson.Get(line, "message").Str != draft().Message {
			t.Errorf("got the line %q", line)
		}
	}
	if len(lines) != 8 {
		t.Errorf("%d lines", len(lines))
	}
	if err := syscall.Mkfifo(filepath.Join(home, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	_ = try(t, channel(t, "type: file\npath: pipe"), home, draft(), ErrRefused)
}

func TestCommand(t *testing.T) {
	home := t.TempDir()
	t.Setenv("OTHER_SECRET", "inherited")
	_ = try(t, channel(t, "type: command\nenv: {A: '${SECRET}'}\ncommand: cat > got; echo $A$OTHER_SECRET >> got"), home, draft(), nil)
	data, _ := os.ReadFile(filepath.Join(home, "got"))
	if record, rest, _ := strings.Cut(string(data), "\n"); gjson.Get(record, "id").Str != "d1" || rest != secret+"\n" {
		t.Errorf("got %q", data)
	}
	for command, want := range map[string]error{
		`[sh, -c, "exit 0"]`:      nil,
		"echo $A >&2; exit 1":     ErrRetry,
		"no-such-program":         ErrRefused,
		"[./no-such-program, a]":  ErrRefused,
		"exit 124":                ErrUnknown,
		"kill -9 $$":              ErrUnknown,
		"sleep 60\ntimeout: 50ms": ErrUnknown,
	} {
		_ = try(t, channel(t, "type: command\nenv: {A: '${SECRET}'}\ncommand: "+command), home, draft(), want)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
