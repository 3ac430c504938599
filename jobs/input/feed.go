package input

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"net/mail"
	"slices"
	"strings"
	"time"
)

var markup = pattern(`</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*)?/?>|&#?\w+;`)

// element is a child of an RSS item or an Atom entry.
type element struct {
	XMLName  xml.Name
	Attrs    attributes    `xml:",any,attr"`
	Text     string        `xml:",chardata"`
	Inner    string        `xml:",innerxml"`
	Children innerElements `xml:",any"`
}

// entryElements gathers the elements that an item is made from. It skips all
// others, of which an entry could hold millions.
type entryElements []element

var usedElements = strings.Fields("guid id link title encoded content description summary group pubdate published date updated creator author")

func (all *entryElements) UnmarshalXML(dec *xml.Decoder, start xml.StartElement) error {
	if len(*all) == maxColumns || !slices.Contains(usedElements, strings.ToLower(start.Name.Local)) {
		return dec.Skip()
	}
	var e element
	err := dec.DecodeElement(&e, &start)
	*all = append(*all, e)
	return err
}

// innerElements is what matters of the elements inside an element.
type innerElements struct {
	exist bool
	text  *string // of the last name or description
}

func (inner *innerElements) UnmarshalXML(dec *xml.Decoder, start xml.StartElement) error {
	inner.exist = true
	if start.Name.Local != "name" && start.Name.Local != "description" {
		return dec.Skip()
	}
	inner.text = new(string)
	return dec.DecodeElement(inner.text, &start)
}

// feed reads RSS 1 and 2, and Atom.
func (s *source) feed(yield func(Item) error) error {
	r, err := s.text()
	if err != nil {
		return err
	}
	in := &meter{r: r}
	dec := xml.NewDecoder(in)
	dec.Strict, dec.Entity = false, xml.HTMLEntity // real feeds hold a bare & and &nbsp;
	dec.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for depth, root := 0, ""; ; in.used = 0 {
		line, _ := dec.InputPos()
		token, err := dec.Token()
		if errors.Is(err, io.EOF) && root == "" {
			return faultf(1, "this is not an RSS or Atom feed; download it again")
		}
		if err != nil {
			return damagedXML(err)
		}
		switch token := token.(type) {
		case xml.EndElement:
			if depth--; depth == 0 {
				return nil
			}
		case xml.StartElement:
			name := strings.ToLower(token.Name.Local)
			if root = cmp.Or(root, name); root != "rss" && root != "feed" && root != "rdf" {
				return faultf(line, "this XML is <%s> and not an RSS or Atom feed; export it as CSV, XLSX or JSON", token.Name.Local)
			}
			if name != "item" && name != "entry" {
				if depth++; depth > maxNesting {
					return tooDeep(line)
				}
				continue
			}
			var entry struct {
				Children entryElements `xml:",any"`
			}
			if err := dec.DecodeElement(&entry, &token); err != nil {
				return damagedXML(err)
			}
			item, err := s.entry(line, token, entry.Children)
			if err == nil {
				err = yield(item)
			}
			if err != nil {
				return err
			}
		}
	}
}

func damagedXML(err error) error {
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return faultf(syntax.Line, "the feed is damaged or cut short (%s); download it again", syntax.Msg)
	}
	return err
}

func (s *source) entry(line int, start xml.StartElement, children []element) (Item, error) {
	values := map[string]string{}
	for _, e := range children {
		name, value := strings.ToLower(e.XMLName.Local), e.Text
		switch name {
		case "link":
			if rel := e.Attrs.get("rel"); rel != "" && rel != "alternate" {
				continue
			}
			value = cmp.Or(e.Attrs.get("href"), value)
		case "author", "group": // Atom's author has a name; a video's media:group a description
			if e.Children.text != nil {
				value = *e.Children.text
			}
		case "title", "encoded", "content", "description", "summary":
			var err error
			if value, err = e.plain(name == "title" || start.Name.Local == "entry"); err != nil {
				return Item{}, faultf(line, "%w", err)
			}
		}
		if e.XMLName.Space != start.Name.Space && name != "encoded" {
			name = "other:" + name // itunes:title, media:content and their kin come second
		}
		values[name] = cmp.Or(values[name], trim(value))
	}
	first := func(names ...string) string {
		for _, name := range names {
			if value := cmp.Or(values[name], values["other:"+name]); value != "" {
				return value
			}
		}
		return ""
	}
	id, link := cmp.Or(first("guid", "id"), attributes(start.Attr).get("about")), first("link")
	if link == "" && strings.HasPrefix(id, "http") {
		link = id
	}
	text := cmp.Or(values["encoded"], values["content"], first("description", "summary", "group"))
	return s.item(Feed, line, "id", cmp.Or(id, link), "link", link, "title", first("title"), "text", text,
		"date", isoDate(first("pubdate", "published", "date", "updated")), "author", first("creator", "author")), nil
}

// plain returns the element's text without HTML. Atom says when it holds any.
func (e element) plain(textByDefault bool) (string, error) {
	kind := e.Attrs.get("type")
	switch {
	case e.Children.exist:
		return htmlText(e.Inner)
	case strings.Contains(kind, "html"), kind == "" && !textByDefault && markup().MatchString(e.Text):
		return htmlText(e.Text)
	}
	return e.Text, nil
}

// isoDate rewrites the dates of mail and RSS, and keeps any other text.
func isoDate(text string) string {
	if t, err := mail.ParseDate(text); err == nil {
		return t.Format(time.RFC3339)
	}
	return text
}
