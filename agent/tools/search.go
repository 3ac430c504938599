package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

const (
	maxVisited    = 100_000 // entries of one walk
	maxMatches    = 100
	matchWidth    = 400 // bytes shown of a matching line
	searchTimeout = 30 * time.Second
)

type match struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Content string `json:"content"`
}

type searchOutput struct {
	Total     int      `json:"total_count"`
	Matches   []match  `json:"matches,omitempty"`
	Files     []string `json:"files,omitempty"`
	Truncated bool     `json:"truncated,omitempty"`
}

func (o searchOutput) result() Result {
	lines := make([]string, len(o.Matches))
	for i, m := range o.Matches {
		lines[i] = strings.TrimSpace(m.Content)
	}
	return Result{Data: strings.Join(lines, "\n")}
}

// search is one search_files call.
type search struct {
	searchOutput

	reach   *process.Reach
	lines   *regexp.Regexp // nil when only names are wanted
	globs   []*regexp.Regexp
	seen    map[string]bool
	visited int
	read    int64
}

func (b *Box) searchFiles(ctx context.Context, a *arguments) (output, error) {
	pattern, name := a.text("pattern"), cmp.Or(a.optional("path"), ".")
	s := &search{seen: map[string]bool{}}
	globs := []string{a.optional("file_glob")}
	switch a.optional("target") {
	case "files":
		globs = append(globs, pattern)
	case "content", "":
		var err error
		if s.lines, err = regexp.Compile(pattern); err != nil {
			a.fail("pattern: %w; escape special characters with a backslash", err)
		}
	default:
		a.fail(`target must be "content" or "files"`)
	}
	for _, glob := range slices.DeleteFunc(globs, func(g string) bool { return g == "" }) {
		re, err := compileGlob(glob)
		if s.globs = append(s.globs, re); err != nil {
			a.fail("%q is not a glob such as *.csv", glob)
		}
	}
	if a.err != nil {
		return nil, a.err
	}
	var err error
	if s.reach, err = b.prepare(false); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	searched := false
	for _, path := range candidates(s.reach, name) {
		for _, top := range s.tops(path) {
			if failure := s.walk(bounded, top); failure == nil {
				searched = true
			} else if err == nil || errors.Is(err, fs.ErrNotExist) {
				err = failure
			}
		}
	}
	if !searched {
		return nil, cannot("search", name, err)
	}
	return s.searchOutput, ctx.Err()
}

// tops is the path itself, unless it was granted entry by entry to leave out the home.
func (s *search) tops(path string) (tops []string) {
	split := false
	for _, g := range s.reach.Grants {
		if process.Within(s.reach.Home, path) && process.Within(g.Path, path) {
			tops = append(tops, g.Path)
			split = split || !g.Write && g.Path != s.reach.Workdir && filepath.Dir(g.Path) == path
		}
	}
	if !split {
		return []string{path}
	}
	return tops
}

// walk follows no link. It leaves out .git and other items' output, unless it starts there.
func (s *search) walk(ctx context.Context, top string) error {
	root, from, err := openRoot(s.reach, top, false)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(from); err != nil {
		return err
	}
	return fs.WalkDir(root.FS(), from, func(rel string, entry fs.DirEntry, err error) error {
		if s.visited++; s.Truncated || s.visited > maxVisited || s.read > maxScan || ctx.Err() != nil {
			s.Truncated = true
			return fs.SkipAll
		}
		if err != nil {
			return nil // an unreadable folder hides only itself
		}
		path := filepath.Join(root.Name(), rel)
		if entry.IsDir() && rel != from && (entry.Name() == ".git" || path == filepath.Dir(s.reach.Out)) {
			return fs.SkipDir
		}
		name := relative(path, s.reach.Out, s.reach.Workdir)
		misses := func(glob *regexp.Regexp) bool { return !glob.MatchString(name) }
		if !entry.Type().IsRegular() || s.seen[name] || slices.ContainsFunc(s.globs, misses) {
			return nil
		}
		if s.seen[name] = true; s.lines != nil {
			s.grep(ctx, root, rel, name)
		} else if s.room() {
			s.Files = append(s.Files, name)
		}
		return nil
	})
}

// room counts one more find, if it fits.
func (s *search) room() bool {
	if s.Truncated = s.Total == maxMatches; !s.Truncated {
		s.Total++
	}
	return !s.Truncated
}

func (s *search) grep(ctx context.Context, root *os.Root, rel, name string) {
	f, err := openRegular(root, rel, os.O_RDONLY)
	if err != nil {
		return
	}
	defer f.Close()
	read, err := eachLine(ctx, f, func(n int, line []byte, _ bool) bool {
		if at := s.lines.FindIndex(line); at != nil && s.room() {
			from := max(0, min(at[0]-matchWidth/4, len(line)-matchWidth))
			shown := line[from:min(from+matchWidth, len(line))]
			s.Matches = append(s.Matches, match{name, n, strings.ToValidUTF8(string(shown), "")})
		}
		return !s.Truncated
	})
	s.read += read
	s.Truncated = s.Truncated || err != nil && !errors.Is(err, errBinary)
}

// compileGlob matches the end of a path, ignoring case. It knows *, **, ?,
// [a-z] and {a,b}; a word with none of them matches any name that contains it.
func compileGlob(glob string) (*regexp.Regexp, error) {
	glob = strings.TrimPrefix(glob, "./")
	if !strings.ContainsAny(glob, "*?[{/") {
		glob = "*" + glob + "*"
	}
	pairs := []string{"**/", "(?:.*/)?", "**", ".*", "*", "[^/]*", "?", "[^/]", "[!", "[^", "{", "(?:", "}", ")"}
	if strings.Contains(glob, "{") {
		pairs = append(pairs, ",", "|")
	}
	for _, special := range `\.+()|^$` {
		pairs = append(pairs, string(special), `\`+string(special))
	}
	return regexp.Compile(fmt.Sprintf("(?i)(?:^|/)%s$", strings.NewReplacer(pairs...).Replace(glob)))
}
