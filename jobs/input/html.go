package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func parseHTML(content string) (*html.Node, error) {
	root, err := html.Parse(strings.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("the HTML is beyond the limit for nesting (%w); save it as text", err)
	}
	return root, nil
}

func elements(root *html.Node, kind atom.Atom) []*html.Node {
	var found []*html.Node
	for n := range root.Descendants() {
		if n.DataAtom == kind && n.Namespace == "" {
			found = append(found, n)
		}
	}
	return found
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, attr := range n.Attr {
		if attr.Key == name {
			return attr.Val, true
		}
	}
	return "", false
}

// htmlDocument returns a page's title and the text of its article, without menus.
func htmlDocument(content string) (title, text string, err error) {
	root, err := parseHTML(content)
	if err != nil {
		return "", "", err
	}
	for _, n := range slices.Concat(elements(root, atom.Title), elements(root, atom.H1)) {
		title = cmp.Or(title, textOf(n))
	}
	for _, n := range elements(root, atom.Nav) {
		n.Parent.RemoveChild(n)
	}
	for _, kind := range []atom.Atom{atom.Main, atom.Article} {
		// A lone article may be only a teaser beside the page's text.
		if found := elements(root, kind); len(found) == 1 && (kind == atom.Main || 3*len(textOf(found[0])) > len(textOf(root))) {
			root = found[0]
		}
	}
	return title, textOf(root), nil
}

// htmlText returns all the text of a mail or a feed entry.
func htmlText(content string) (string, error) {
	root, err := parseHTML(content)
	if err != nil {
		return "", err
	}
	return textOf(root), nil
}

// htmlOutline returns a web page's title, and its text with a line for each block.
// Menus go, but footers stay: they hold the addresses that a look-up is often for.
func htmlOutline(content string) (title, text string) {
	root, err := parseHTML(content)
	if err != nil {
		return "", content // nested beyond the parser's limit
	}
	for _, n := range elements(root, atom.Title) {
		title = cmp.Or(title, textOf(n))
	}

	page := layout{outline: true}
	var lines []string
	for line := range strings.Lines(page.render(root)) {
		line = strings.TrimSuffix(strings.Join(strings.Fields(line), " "), " |")
		if strings.Trim(line, "#-| ") != "" {
			lines = append(lines, line)
		}
	}
	return title, strings.Join(lines, "\n")
}

// textOf lays out what a browser would show of n's children.
func textOf(n *html.Node) string {
	var page layout
	return page.render(n)
}

func (l *layout) render(n *html.Node) string {
	for child := range n.ChildNodes() {
		l.add(child, false)
	}
	return trim(l.text.String())
}

// layout turns HTML into text, for files and for web pages.
type layout struct {
	outline bool // mark headings and cells, and leave out menus

	text   strings.Builder
	breaks int // line ends owed before the next word
	space  bool
}

func (l *layout) write(text string) {
	if l.breaks > 0 {
		l.text.WriteString("\n\n"[:min(l.breaks, 2)])
	} else if l.space {
		l.text.WriteByte(' ')
	}
	l.breaks, l.space = 0, false
	l.text.WriteString(text)
}

func (l *layout) add(n *html.Node, verbatim bool) {
	if n.Type == html.TextNode {
		l.addText(n.Data, verbatim)
		return
	}
	style, _ := attribute(n, "style")
	if _, hidden := attribute(n, "hidden"); hidden || strings.Contains(strings.ReplaceAll(style, " ", ""), "display:none") {
		return
	}
	if l.outline && (n.DataAtom == atom.Nav || n.DataAtom == atom.Select) {
		return
	}
	around := 0
	switch n.DataAtom {
	case atom.Head, atom.Title, atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe:
		return
	case atom.Br:
		l.breaks++
	case atom.Td, atom.Th:
		l.space = true
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Blockquote, atom.Pre, atom.Ul, atom.Ol, atom.Table, atom.Hr:
		around = 2
	case atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Section, atom.Article, atom.Header, atom.Footer, atom.Aside,
		atom.Main, atom.Nav, atom.Figure, atom.Figcaption, atom.Caption, atom.Address, atom.Form, atom.Center, atom.Summary:
		around = 1
	}
	l.breaks = max(l.breaks, around)
	switch n.DataAtom {
	case atom.Li:
		l.write("- ")
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		if l.outline {
			l.write(strings.Repeat("#", int(n.Data[1]-'0')) + " ")
		}
	}
	start := l.text.Len()
	for child := range n.ChildNodes() {
		l.add(child, verbatim || n.DataAtom == atom.Pre)
	}
	// In a form mail, the lead's address may stand only in a link.
	href, _ := attribute(n, "href")
	if to, ok := strings.CutPrefix(href, "mailto:"); ok {
		if to, _, _ = strings.Cut(to, "?"); !strings.Contains(l.text.String()[start:], to) {
			l.addText(" ("+to+")", false)
		}
	}
	if l.outline && (n.DataAtom == atom.Td || n.DataAtom == atom.Th) {
		l.addText(" | ", false)
	}
	l.breaks = max(l.breaks, around)
}

func (l *layout) addText(text string, verbatim bool) {
	if verbatim {
		l.write(text)
		return
	}
	// The dots keep the spaces at both ends.
	words := strings.Join(strings.Fields("."+text+"."), " ")
	words = words[1 : len(words)-1]
	l.space = l.space || strings.HasPrefix(words, " ")
	if inner := strings.Trim(words, " "); inner != "" {
		l.write(inner)
		l.space = strings.HasSuffix(words, " ")
	}
}

// checkHTMLTable reads the web page that some CRMs export under the name .xls.
// A row's line is its number in the table.
func (s *source) checkHTMLTable() (stream, error) {
	s.found.Format = "html table"
	r, err := s.text()
	if err != nil {
		return nil, err
	}
	content, err := readAll(r, "a table saved as HTML")
	if err != nil {
		return nil, err
	}
	root, err := parseHTML(content)
	if err != nil {
		return nil, err
	}
	rows := elements(root, atom.Tr)
	if len(rows) == 0 {
		return nil, errors.New("this is a web page and not a table, perhaps a login or error page; download the export again")
	}
	t, err := s.findTable(func(yield func(record) error) error {
		for i, row := range rows {
			rec := record{line: i + 1}
			for cell := range row.ChildNodes() {
				if (cell.DataAtom == atom.Td || cell.DataAtom == atom.Th) && len(rec.cells) < maxColumns {
					span, _ := attribute(cell, "colspan")
					columns, _ := strconv.Atoi(span)
					rec.cells = append(append(rec.cells, textOf(cell)), make([]string, min(max(columns, 1), 100)-1)...)
				}
			}
			if err := yield(rec); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t.items, t.check()
}
