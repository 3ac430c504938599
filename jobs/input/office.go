package input

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// officeParts are the members of an Office file, by name in lower case.
type officeParts map[string]*zip.File

// xmlTag is a start tag or an end tag.
type xmlTag struct {
	name       string
	opens      bool
	attributes []xml.Attr
	textBefore []byte // valid until the next tag
}

func (t xmlTag) attribute(name string) string {
	for _, attr := range t.attributes {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// walk calls visit at each tag of a part.
func (p officeParts) walk(name string, visit func(xmlTag) error) error {
	r, err := p[name].Open()
	if err != nil {
		return damagedArchive(err)
	}
	defer r.Close()

	decoder := xml.NewDecoder(r)
	var text []byte
	for depth := 0; ; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && depth == 0 {
			return nil
		}
		if err != nil {
			return damagedArchive(fmt.Errorf("%s: %w", name, err))
		}

		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
			continue
		case xml.StartElement:
			depth++
			err = visit(xmlTag{name: token.Name.Local, opens: true, attributes: token.Attr, textBefore: text})
		case xml.EndElement:
			depth--
			err = visit(xmlTag{name: token.Name.Local, textBefore: text})
		}
		if err != nil {
			return err
		}
		text = text[:0]
	}
}

func (s *source) checkWordDocument(parts officeParts) (stream, error) {
	s.found.Format = "docx"
	var text strings.Builder
	err := parts.walk("word/document.xml", func(tag xmlTag) error {
		switch {
		case tag.name == "tab" && tag.opens && tag.attribute("pos") == "": // with pos it only sets a tab stop
			text.WriteByte('\t')
		case tag.opens:
		case tag.name == "t":
			text.Write(tag.textBefore)
		case tag.name == "br":
			text.WriteByte('\n')
		case tag.name == "p":
			text.WriteString("\n\n")
		}

		if text.Len() > maxItem {
			return tooLarge(0, "the document", maxItem)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.documentOf("", text.String())
}
