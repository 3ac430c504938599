package channel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// linkedHome makes a home with the folder "target", and the given links in it.
func linkedHome(t *testing.T, links map[string]string) string {
	t.Helper()
	home := t.TempDir()
	for _, folder := range []string{"target", "work/crm", "custom", "elsewhere"} {
		if err := os.MkdirAll(filepath.Join(home, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, target := range links {
		if err := os.Symlink(filepath.Join(home, target), filepath.Join(home, name)); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func TestFileFollowsOnlyTheOperatorsLinks(t *testing.T) {
	type links = map[string]string
	for name, tc := range map[string]struct {
		path  string
		links links
		want  error
	}{
		"the file is an agent's link":      {"work/crm/sent", links{"work/crm/sent": "target/sent"}, ErrRefused},
		"a folder is an agent's link":      {"work/crm/out/new/sent", links{"work/crm/out": "target"}, ErrRefused},
		"in a listed folder":               {"custom/out/sent", links{"custom/out": "target"}, ErrRefused},
		"behind the operator's link":       {"short/out/sent", links{"short": "work/crm", "work/crm/out": "target"}, ErrRefused},
		"in a workdir that is a link":      {"elsewhere/out/sent", links{"work/b": "elsewhere", "elsewhere/out": "target"}, ErrRefused},
		"the operator's folder":            {"out/sent", links{"out": "target"}, nil},
		"the operator's file":              {"sent", links{"sent": "target/sent"}, nil},
		"a workdir that the operator made": {"work/b/sent", links{"work/b": "target"}, nil},
		"a loop":                           {"a/sent", links{"a": "b", "b": "a"}, ErrRetry},
	} {
		t.Run(name, func(t *testing.T) {
			home := linkedHome(t, tc.links)
			env := Env{Home: home, AgentWritable: []string{filepath.Join(home, "custom")}}
			if err := Send(t.Context(), Config{Type: "file", Path: tc.path}, env, draft()); !errors.Is(err, tc.want) {
				t.Fatalf("got %v, want %v", err, tc.want)
			}

			written, _ := os.ReadDir(filepath.Join(home, "target"))
			if tc.want != nil && len(written) > 0 {
				t.Errorf("%s was made behind the link", written[0].Name())
			}
			if tc.want == nil && !strings.Contains(readFile(t, home, "target/sent"), `"id":"d1"`) {
				t.Error("the record is not behind the link")
			}
		})
	}
}

func TestALinkThatAppearsAfterTheCheckIsNotFollowed(t *testing.T) {
	home := linkedHome(t, map[string]string{"work/crm/out": "target", "work/crm/sent": "target/sent"})
	for _, path := range []string{"work/crm/out/sent", "work/crm/sent"} {
		if f, err := openWithoutLinks(filepath.Join(home, path)); err == nil {
			f.Close()
			t.Errorf("%s was opened", path)
		}
	}
}
