package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// addChannels gives the home those of an example's channels that it lacks. The example
// has each on one line.
func (h *Home) addChannels(example string) error {
	file, err := filepath.EvalSymlinks(filepath.Join(h.Dir, config.Name))
	if err != nil {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	top, err := strict.Parse(config.Name, data)
	if err != nil {
		return err
	}

	var names, entries []string
	for _, line := range strings.Split(strings.TrimSpace(example), "\n")[1:] {
		entry := strings.TrimSpace(line)
		name, _, _ := strings.Cut(entry, ":")
		if strict.Lookup(top, "channels", name) != nil {
			h.KeptChannels = append(h.KeptChannels, name)
			continue
		}
		names = append(names, name)
		entries = append(entries, entry)
	}
	if len(names) == 0 {
		return nil
	}

	text := withChannels(string(data), top, entries)
	after, err := strict.Parse(config.Name, []byte(text))
	if err != nil || countChannels(after) != countChannels(top)+len(names) {
		return strict.Errorf(config.Name, strict.Find(top, "channels"),
			"cannot add to channels as this file is written; add these yourself, and run this again:\n  %s", strings.Join(entries, "\n  "))
	}
	h.AddedChannels = append(h.AddedChannels, names...)
	return replace(file, text)
}

func countChannels(top *yaml.Node) int { return len(strict.Keys(strict.Lookup(top, "channels"))) }

// withChannels inserts text, where encoding the nodes again would lose the file's
// layout. Its caller checks the outcome.
func withChannels(text string, top *yaml.Node, entries []string) string {
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += end
	}
	block := func(indent int) string {
		pad := strings.Repeat(" ", indent)
		return pad + strings.Join(entries, end+pad) + end
	}

	lines := strings.SplitAfter(text, "\n")
	section := strict.Lookup(top, "channels")
	switch {
	case section == nil:
		return text + "channels:" + end + block(2)
	case section.Line > len(lines): // line ends of another kind
	case section.Style == yaml.FlowStyle:
		inside := strings.Join(entries, ", ")
		if len(section.Content) > 0 {
			inside += ", "
		}
		lines[section.Line-1] = strings.Replace(lines[section.Line-1], "{", "{"+inside, 1)
	default:
		indent := 2
		if len(section.Content) > 0 {
			indent = section.Content[0].Column - 1
		}
		// Right below the key, so that no comment is parted from its channel.
		if key := slices.Index(top.Content, section) - 1; key >= 0 {
			lines = slices.Insert(lines, top.Content[key].Line, block(indent))
		}
	}
	return strings.Join(lines, "")
}

// replace swaps a file's text in one step, and keeps its mode.
func replace(file, text string) error {
	if err := renameio.WriteFile(file, []byte(text), 0o640, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return fmt.Errorf("cannot change %s: %w", file, err)
	}
	return nil
}
