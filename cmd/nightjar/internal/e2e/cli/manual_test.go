package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repository = "../../../../.."

// manualPage is the README or a page of docs/, split into its prose and its code.
type manualPage struct {
	name   string // relative to the repository
	prose  string // with the lines of code blocks left empty, so that line numbers hold
	blocks []codeBlock
}

// codeBlock is the text between two fences.
type codeBlock struct {
	line           int
	language, text string
}

func readManual(t *testing.T) []manualPage {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(files) == 0 {
		t.Fatalf("docs/ has no pages: %v", err)
	}

	pages := []manualPage{readPage(t, "README.md")}
	for _, file := range files {
		pages = append(pages, readPage(t, "docs/"+filepath.Base(file)))
	}
	return pages
}

func readPage(t *testing.T, name string) manualPage {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}

	page := manualPage{name: name}
	lines := strings.Split(string(data), "\n")
	var open *codeBlock
	var indent string // of a block inside a list
	for i, line := range lines {
		before, language, found := strings.Cut(line, "```")
		isFence := found && strings.TrimSpace(before) == ""
		switch {
		case isFence && open == nil:
			open = &codeBlock{line: i + 1, language: language}
			indent = before
		case isFence:
			page.blocks = append(page.blocks, *open)
			open = nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		default:
			continue
		}
		lines[i] = ""
	}
	if open != nil {
		t.Fatalf("%s:%d: the code block is not closed", name, open.line)
	}

	page.prose = strings.Join(lines, "\n")
	return page
}

var (
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	inlineCode      = regexp.MustCompile("`[^`]*`")
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the page's headings.
func (p manualPage) anchors() map[string]bool {
	all := map[string]bool{}
	for _, heading := range markdownHeading.FindAllStringSubmatch(p.prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		first := strings.ReplaceAll(words, " ", "-")
		name := first
		for n := 1; all[name]; n++ {
			name = fmt.Sprintf("%s-%d", first, n)
		}
		all[name] = true
	}
	return all
}

// localLink leads to a file of the repository, and perhaps to a heading in it.
type localLink struct {
	line         int
	file, anchor string
}

func (p manualPage) localLinks() []localLink {
	var all []localLink
	for i, line := range strings.Split(p.prose, "\n") {
		for _, match := range markdownLink.FindAllStringSubmatch(inlineCode.ReplaceAllString(line, ""), -1) {
			if strings.Contains(match[1], ":") {
				continue
			}

			path, anchor, _ := strings.Cut(match[1], "#")
			file := p.name
			if path != "" {
				file = filepath.Join(filepath.Dir(p.name), path)
			}
			all = append(all, localLink{i + 1, file, anchor})
		}
	}
	return all
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	anchors := map[string]map[string]bool{}
	for _, page := range pages {
		anchors[page.name] = page.anchors()
	}

	for _, page := range pages {
		for _, link := range page.localLinks() {
			_, err := os.Stat(filepath.Join(repository, link.file))
			switch {
			case err != nil:
				t.Errorf("%s:%d: there is no file %s", page.name, link.line, link.file)
			case link.anchor != "" && !anchors[link.file][link.anchor]:
				t.Errorf("%s:%d: %s has no heading for #%s", page.name, link.line, link.file, link.anchor)
			}
		}
	}
}

func TestManualIndexListsEveryPage(t *testing.T) {
	t.Parallel()
	const index = "docs/README.md"
	listed := map[string]bool{"README.md": true, index: true}
	for _, link := range readPage(t, index).localLinks() {
		listed[link.file] = true
	}

	for _, page := range readManual(t) {
		if !listed[page.name] {
			t.Errorf("%s has no link to %s", index, page.name)
		}
	}
}
