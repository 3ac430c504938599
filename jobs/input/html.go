package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"codeberg.org/readeck/go-readability/v2"
	"codeberg.org/readeck/go-readability/v2/render"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var blankLines = pattern(`\n{3,}`)

func parseHTML(content string) (*html.Node, error) {
	root, err := html.Parse(strings.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("the HTML is beyond the limit for nesting (%w); save it as text", err)
	}

	for _, n := range slices.Collect(root.Descendants()) {
		if isHidden(n) {
			n.Parent.RemoveChild(n)
		}
	}
	return root, nil
}

// isHidden reports an element that a reader would not see, and so the model must not.
func isHidden(n *html.Node) bool {
	if n.DataAtom == atom.Html || n.DataAtom == atom.Body {
		return false // some pages hide all until a script has run
	}
	return n.DataAtom == atom.Noscript || n.DataAtom == atom.Template ||
		slices.ContainsFunc(n.Attr, func(attr html.Attribute) bool { return attr.Key == "hidden" }) ||
		strings.Contains(strings.ReplaceAll(attribute(n, "style"), " ", ""), "display:none")
}

// elements returns those of the given kinds below root, in the document's order.
func elements(root *html.Node, kinds ...atom.Atom) []*html.Node {
	var found []*html.Node
	for n := range root.Descendants() {
		if n.Namespace == "" && slices.Contains(kinds, n.DataAtom) {
			found = append(found, n)
		}
	}
	return found
}

func removeElements(root *html.Node, kinds ...atom.Atom) {
	for _, n := range elements(root, kinds...) {
		n.Parent.RemoveChild(n)
	}
}

func attribute(n *html.Node, name string) string {
	for _, attr := range n.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}

// firstText returns the text of the first element of a kind.
func firstText(root *html.Node, kind atom.Atom) string {
	found := elements(root, kind)
	if len(found) == 0 {
		return ""
	}
	return oneLine(render.InnerText(found[0]))
}

// htmlDocument returns the title and the text of a page's article.
func htmlDocument(content string) (title, text string, err error) {
	root, err := parseHTML(content)
	if err != nil {
		return "", "", err
	}
	removeElements(root, atom.Nav)
	title = cmp.Or(firstText(root, atom.Title), firstText(root, atom.H1))

	// A page may say itself where its content is. A lone article may be only a teaser beside it.
	length := func(n *html.Node) int { return len(oneLine(render.InnerText(n))) }
	if found := elements(root, atom.Main); len(found) == 1 && length(found[0]) > 0 {
		keepOnly(found[0])
	}
	if found := elements(root, atom.Article); len(found) == 1 && 3*length(found[0]) > length(root) {
		keepOnly(found[0])
	}

	article, err := readability.FromDocument(root, nil)
	if err == nil && article.Node != nil {
		title = cmp.Or(article.Title(), title)
		text = textOf(article.Node)
	}
	if text == "" {
		text = textOf(root) // a page that is no article
	}
	return title, text, nil
}

// keepOnly removes all that stands beside an element in the page's body.
func keepOnly(element *html.Node) {
	for n := element; n.Parent != nil && n.DataAtom != atom.Body; n = n.Parent {
		for _, sibling := range slices.Collect(n.Parent.ChildNodes()) {
			if sibling != n && sibling.DataAtom != atom.Script { // a script may hold the title, as JSON-LD
				n.Parent.RemoveChild(sibling)
			}
		}
	}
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
	title = firstText(root, atom.Title)

	removeElements(root, atom.Nav, atom.Select)
	for _, heading := range elements(root, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6) {
		level := int(heading.Data[1] - '0')
		putBeforeText(heading, strings.Repeat("#", level)+" ")
	}
	for _, cell := range elements(root, atom.Td, atom.Th) {
		appendText(cell, " | ")
	}

	var lines []string
	for line := range strings.Lines(textOf(root)) {
		line = strings.TrimSuffix(oneLine(line), " |")
		if strings.Trim(line, "#-| ") != "" {
			lines = append(lines, line)
		}
	}
	return title, strings.Join(lines, "\n")
}

// textOf returns what a browser would show of root, as plain text, so that a
// quotation from it is found again. It changes the tree.
func textOf(root *html.Node) string {
	removeElements(root, atom.Title)
	for _, item := range elements(root, atom.Li) {
		putBeforeText(item, "- ")
	}

	// In a form mail, the lead's address may stand only in a link.
	for _, link := range elements(root, atom.A) {
		to, isMail := strings.CutPrefix(attribute(link, "href"), "mailto:")
		to, _, _ = strings.Cut(to, "?")
		if isMail && !strings.Contains(render.InnerText(link), to) {
			appendText(link, " ("+to+")")
		}
	}

	// InnerText starts a line where a block begins, but not where it ends.
	for _, block := range elements(root, atom.P, atom.Div, atom.Blockquote, atom.Pre, atom.Ul, atom.Ol, atom.Dl, atom.Table,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Section, atom.Article, atom.Header, atom.Footer,
		atom.Aside, atom.Main, atom.Nav, atom.Figure, atom.Address, atom.Form, atom.Summary) {
		block.AppendChild(&html.Node{Type: html.ElementNode, Data: block.Data})
	}

	text := strings.ReplaceAll(render.InnerText(root), "\u00A0", " ")
	return trim(blankLines().ReplaceAllString(text, "\n\n"))
}

// putBeforeText puts a mark before an element's first word, however deep that is.
func putBeforeText(element *html.Node, mark string) {
	for n := range element.Descendants() {
		if n.Type == html.TextNode && trim(n.Data) != "" {
			n.Data = mark + n.Data
			return
		}
	}
}

func appendText(element *html.Node, text string) {
	element.AppendChild(&html.Node{Type: html.TextNode, Data: text})
}

// checkHTMLTable reads the web page that some CRMs export under the name .xls.
// A row's line is its number in the table.
func (s *source) checkHTMLTable() (stream, error) {
	s.found.Format = "html table"
	content, err := s.readText("a table saved as HTML", maxItem)
	if err != nil {
		return nil, err
	}
	root, err := parseHTML(content)
	if err != nil {
		return nil, err
	}

	var rows []record
	for i, row := range elements(root, atom.Tr) {
		rows = append(rows, record{line: i + 1, cells: htmlCells(row)})
	}
	if len(rows) == 0 {
		return nil, errors.New("this is a web page and not a table, perhaps a login or error page; download the export again")
	}

	t, err := s.findTable(func(yield func(record) error) error {
		for _, row := range rows {
			if err := yield(row); err != nil {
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

func htmlCells(row *html.Node) []string {
	const maxSpan = 100

	var cells []string
	for cell := range row.ChildNodes() {
		if cell.DataAtom != atom.Td && cell.DataAtom != atom.Th || len(cells) >= maxColumns {
			continue
		}
		cells = append(cells, textOf(cell))
		span, _ := strconv.Atoi(attribute(cell, "colspan"))
		for range min(span, maxSpan) - 1 {
			cells = append(cells, "")
		}
	}
	return cells
}
