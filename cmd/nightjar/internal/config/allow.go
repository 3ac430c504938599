package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/logs/flock"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

const allowKey = "command_allowlist"

// Allow adds an entry to config.yaml's command_allowlist. The rest of the file
// stays as its author wrote it.
func Allow(home, entry string) error {
	lock, err := os.Open(home)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := flock.Lock(lock, time.Minute); err != nil {
		return err
	}

	path := filepath.Join(home, Name)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := withAllowed(data, entry)
	if err != nil || text == string(data) {
		return err
	}
	return Replace(path, text)
}

// withAllowed edits the text, since encoding the tree again would lose its layout.
func withAllowed(data []byte, entry string) (string, error) {
	top, err := strict.Parse(Name, data)
	want := map[string]any{}
	if err == nil {
		err = yaml.Unmarshal(data, &want)
	}
	if err != nil {
		return "", err
	}

	earlier, _ := want[allowKey].([]any)
	if slices.Contains(earlier, any(entry)) {
		return string(data), nil
	}
	want[allowKey] = append([]any{entry}, earlier...)

	quoted, _ := plainjson.Marshal(entry) // a string always encodes, and is then valid YAML too
	item := strings.TrimSpace(string(quoted))
	eol := "\n"
	if bytes.Contains(data, []byte("\r\n")) {
		eol = "\r\n"
	}

	lines := strings.Split(string(data), eol)
	list := strict.Lookup(top, allowKey)
	switch {
	case list == nil || list.Line == 0:
		if lines[len(lines)-1] == "" {
			lines = lines[:len(lines)-1]
		}
		lines = append(lines, allowKey+":", "  - "+item, "")
	case list.Kind == yaml.SequenceNode && list.Style&yaml.FlowStyle == 0:
		lines = slices.Insert(lines, list.Line-1, strings.Repeat(" ", list.Column-1)+"- "+item)

	case list.Kind == yaml.SequenceNode && len(earlier) > 0:
		lines[list.Line-1] = strings.Replace(lines[list.Line-1], "[", "["+item+", ", 1)
	case list.Kind == yaml.SequenceNode:
		lines[list.Line-1] = strings.Replace(lines[list.Line-1], "[", "["+item, 1)
	default:
		lines = slices.Insert(lines, list.Line, "  - "+item)
	}

	text := strings.Join(lines, eol)
	var got map[string]any
	if yaml.Unmarshal([]byte(text), &got) != nil || !reflect.DeepEqual(got, want) {
		return "", fmt.Errorf("%s is laid out in a way that cannot be edited safely; add %s to %s by hand", Name, item, allowKey)
	}
	return text, nil
}

// Replace swaps a file's text in one step, and keeps its mode, its owner and a link to it.
func Replace(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())

	_, err = f.WriteString(text)
	if info, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, f.Chmod(info.Mode().Perm()))
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = f.Chown(int(owner.Uid), int(owner.Gid)) // only root can give a file away
		}
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
