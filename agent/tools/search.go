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
	pattern := a.text("pattern")
	name := cmp.Or(a.optional("path"), ".")
	s := newSearch(pattern, a)
	if a.err != nil {
		return nil, a.err
	}

	var err error
	s.reach, err = b.prepare(false)
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()

	var cause error
	searched := false
	for _, path := range candidates(s.reach, name) {
		for _, top := range s.tops(path) {
			err := s.walk(bounded, top)
			if err == nil {
				searched = true
			} else if cause == nil || errors.Is(cause, fs.ErrNotExist) {
				cause = err
			}
		}
	}
	if !searched {
		return nil, cannot("search", name, cause)
	}
	return s.searchOutput, ctx.Err()
}

// newSearch compiles a call's patterns. It leaves their faults in a.
func newSearch(pattern string, a *arguments) *search {
	s := &search{seen: map[string]bool{}}
	globs := []string{a.optional("file_glob")}
	switch a.optional("target") {
	case "files":
		globs = append(globs, pattern)
	case "content", "":
		lines, err := regexp.Compile(pattern)
		if err != nil {
			a.fail("pattern: %w; escape special characters with a backslash", err)
		}
		s.lines = lines
	default:
		a.fail(`target must be "content" or "files"`)
	}

	for _, glob := range globs {
		if glob == "" {
			continue
		}
		compiled, err := compileGlob(glob)
		if err != nil {
			a.fail("%q is not a glob such as *.csv", glob)
		}
		s.globs = append(s.globs, compiled)
	}
	return s
}

// tops returns the folders to walk for a path. That is the path itself, unless it
// holds the home and so was granted entry by entry.
func (s *search) tops(path string) (tops []string) {
	split := false
	for _, g := range s.reach.Grants {
		if process.Within(s.reach.Home, path) && process.Within(g.Path, path) {
			tops = append(tops, g.Path)
			split = split || (!g.Write && g.Path != s.reach.Workdir && filepath.Dir(g.Path) == path)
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
		s.visited++
		if s.Truncated || s.visited > maxVisited || s.read > maxScan || ctx.Err() != nil {
			s.Truncated = true
			return fs.SkipAll
		}
		if err != nil {
			return nil // an unreadable folder hides only itself
		}

		path := filepath.Join(root.Name(), rel)
		if entry.IsDir() && rel != from && (entry.Name() == ".git" || path == filepath.Dir(s.reach.Out) || s.reach.Hides(path)) {
			return fs.SkipDir
		}

		name := relative(path, s.reach.Out, s.reach.Workdir)
		misses := func(glob *regexp.Regexp) bool { return !glob.MatchString(name) }
		if !entry.Type().IsRegular() || s.reach.Hides(path) || s.seen[name] || slices.ContainsFunc(s.globs, misses) {
			return nil
		}

		s.seen[name] = true
		if s.lines != nil {
			s.grep(ctx, root, rel, name)
		} else if s.countHit() {
			s.Files = append(s.Files, name)
		}
		return nil
	})
}

// countHit counts one more file or line, and reports whether there is room for it.
func (s *search) countHit() bool {
	s.Truncated = s.Total == maxMatches
	if s.Truncated {
		return false
	}
	s.Total++
	return true
}

func (s *search) grep(ctx context.Context, root *os.Root, rel, name string) {
	f, err := openRegular(root, rel, os.O_RDONLY)
	if err != nil {
		return
	}
	defer f.Close()

	read, err := eachLine(ctx, f, func(n int, line []byte, _ bool) bool {
		if at := s.lines.FindIndex(line); at != nil && s.countHit() {
			from := max(0, min(at[0]-matchWidth/4, len(line)-matchWidth))
			shown := line[from:min(from+matchWidth, len(line))]
			s.Matches = append(s.Matches, match{name, n, strings.ToValidUTF8(string(shown), "")})
		}
		return !s.Truncated
	})
	s.read += read
	s.Truncated = s.Truncated || (err != nil && !errors.Is(err, errBinary))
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
