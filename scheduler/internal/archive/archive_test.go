package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func asItIs(string) error { return nil }

// saved returns the archive of a small home. The archive itself is made inside that home.
func saved(t *testing.T) ([]byte, Summary) {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{".env", "jobs/a.yaml", "work/a/caf\xe9.txt", "run/pipe", "state.db", "state.db-wal"} {
		path := filepath.Join(home, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte("live "+name), 0o640))
	}
	must(t, os.Symlink("../../.env", home+"/work/a/link"), os.Symlink("/srv/scripts", home+"/scripts"), syscall.Mkfifo(home+"/work/a/pipe", 0o600))

	copyLedger := func(path string) error { return os.WriteFile(path, []byte("consistent"), 0o600) }
	file := filepath.Join(home, "all.tar.gz")
	summary, err := Save(t.Context(), Source{Home: home, CopyLedger: copyLedger}, file)
	must(t, err)

	if info, _ := os.Stat(file); info.Mode() != 0o600 {
		t.Errorf("the archive has the mode %v", info.Mode())
	}
	if _, err := Save(t.Context(), Source{Home: home}, file); err == nil {
		t.Error("a second backup replaced the first")
	}
	data, err := os.ReadFile(file)
	must(t, err)
	return data, summary
}

func TestAHomeComesBack(t *testing.T) {
	data, summary := saved(t)
	if warnings := strings.Join(summary.Warnings, "\n"); len(summary.Warnings) != 2 || !strings.Contains(warnings, "/srv/scripts") {
		t.Errorf("want a warning each for the pipe and the link to outside, got:\n%s", warnings)
	}

	home := filepath.Join(t.TempDir(), "new", "home")
	restored, err := Unpack(t.Context(), bytes.NewReader(data), home, asItIs)
	must(t, err)
	if restored.Files != 4 {
		t.Errorf("%d files came back, want 4", restored.Files)
	}
	for name, want := range map[string]string{"state.db": "consistent", "work/a/caf\xe9.txt": "live work/a/caf\xe9.txt", "state.db-wal": "", "run/pipe": ""} {
		if got, _ := os.ReadFile(filepath.Join(home, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if target, _ := os.Readlink(home + "/work/a/link"); target != "../../.env" {
		t.Errorf("the link leads to %q", target)
	}

	if _, err := Unpack(t.Context(), bytes.NewReader(data), home, asItIs); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("a second restore gave %v", err)
	}
}

func packed(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	out := tar.NewWriter(compressed)
	for _, header := range headers {
		must(t, out.WriteHeader(&header))
	}
	must(t, out.Close(), compressed.Close())
	return data.Bytes()
}

func TestABadArchiveLeavesNothing(t *testing.T) {
	whole, _ := saved(t)
	parent := t.TempDir()
	config := tar.Header{Name: "config.yaml"}
	for name, data := range map[string][]byte{
		"cut short":      whole[:len(whole)-4],
		"not gzip":       []byte("SQLite format 3"),
		"no home":        packed(t, tar.Header{Name: "notes.txt"}),
		"climbs":         packed(t, config, tar.Header{Name: "../escaped"}),
		"through a link": packed(t, config, tar.Header{Name: "out", Typeflag: tar.TypeSymlink, Linkname: parent}, tar.Header{Name: "out/escaped"}),
	} {
		if _, err := Unpack(t.Context(), bytes.NewReader(data), filepath.Join(parent, "home"), asItIs); err == nil {
			t.Errorf("%s: it was taken", name)
		}
		if left, _ := os.ReadDir(parent); len(left) > 0 {
			t.Fatalf("%s: it left %v", name, left)
		}
	}
}

func TestSetIDBitsAreDropped(t *testing.T) {
	home := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(home, stagingName, "left by a kill"), 0o700))
	data := packed(t, tar.Header{Name: "jobs", Typeflag: tar.TypeDir, Mode: 0o2750}, tar.Header{Name: "tool", Mode: 0o6755})
	_, err := Unpack(t.Context(), bytes.NewReader(data), home, asItIs)
	must(t, err)

	for name, want := range map[string]fs.FileMode{"jobs": fs.ModeDir | 0o750, "tool": 0o755} {
		if info, _ := os.Stat(filepath.Join(home, name)); info.Mode() != want {
			t.Errorf("%s has the mode %v, want %v", name, info.Mode(), want)
		}
	}
}
