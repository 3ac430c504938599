package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jhillyerd/enmime/v2"
)

const (
	// maxAttachedText is the text that all of a mail's attachments may add, in bytes.
	// The model has to read it, at a price.
	maxAttachedText = 100 << 10
	// A picture in the body that is smaller than this is taken for a logo.
	maxLogo = 32 << 10
)

// attached is what a mail's attachments come to.
type attached struct {
	names  []string
	unread []string // each a name and, in brackets, the cause
	text   string
}

func (m *mailReader) readAttachments() attached {
	var all attached
	for _, part := range m.attachments {
		name := oneLine(m.src.decode(m.line, []byte(cmp.Or(part.FileName, part.ContentType))))
		all.names = append(all.names, name)
		if isDecoration(part) {
			continue
		}

		room := maxAttachedText - len(all.text)
		text, err := m.attachmentText(part, name, room)
		if err == nil && len(text) > room {
			text = cutText(text, room)
			err = fmt.Errorf("only its start was read, as attachments give at most %d KiB of text", maxAttachedText>>10)
		}

		if text != "" {
			all.text += "\n\nAttachment " + name + ":\n" + text
		}
		if err != nil {
			all.unread = append(all.unread, fmt.Sprintf("%s (%v)", name, err))
		}
	}
	return all
}

// isDecoration reports a logo or a digital signature, which nobody misses.
func isDecoration(part *enmime.Part) bool {
	isLogo := strings.HasPrefix(part.ContentType, "image/") && part.ContentID != "" && part.Disposition != "attachment" && len(part.Content) < maxLogo
	return isLogo || strings.HasSuffix(part.ContentType, "-signature")
}

// attachmentText reads an attachment as a file of its own. It stops soon after room bytes.
func (m *mailReader) attachmentText(part *enmime.Part, name string, room int) (text string, err error) {
	switch {
	case room <= 0:
		return "", fmt.Errorf("attachments give at most %d KiB of text", maxAttachedText>>10)
	case m.src.skipAttachments:
		return "", errors.New("the attachments are too costly to read")
	case m.src.depth >= maxNesting:
		return "", errors.New("it is nested too deep")
	case strings.HasPrefix(part.ContentType, "image/"):
		return "", errors.New("it is a picture")
	}

	// Some libraries panic on a damaged file, and that must not cost the mail.
	defer func() {
		if recover() != nil {
			text, err = "", errors.New("it is damaged")
		}
	}()
	file := m.src.inner(name, name)
	file.setContent(bytes.NewReader(part.Content), int64(len(part.Content)))
	text, err = file.asText(room)
	if err != nil && file.encoding != nil && file.found.Format != "" {
		// It is text, though not a sound table or feed, and a model can read it as it is.
		text, err = file.readText("the attachment", maxItem)
	}

	switch {
	case errors.Is(err, errBinary):
		return "", errors.New("its format cannot be read")
	case err != nil:
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), place("", 0)), "; ") // the repair is not the reader's to make
		return "", errors.New(cause)
	case trim(text) == "" && file.found.Format == "pdf":
		return "", errors.New("it has no text, and may be a scan")
	case trim(text) == "":
		return "", errors.New("it has no text")
	case file.unread != "":
		return trim(text), errors.New(file.unread)
	}
	return trim(text), nil
}

// asText writes a source's items as text for a model: a document as it is, and any
// other item as a line for each field.
func (s *source) asText(room int) (string, error) {
	items, err := s.check()
	if err != nil {
		return "", err
	}

	var text strings.Builder
	err = items(func(item Item) error {
		switch item.Type {
		case Voice:
			return errors.New("it is a recording")
		case Document:
			text.WriteString(item.Fields["text"] + "\n")
		default:
			for _, name := range item.Names {
				if value := item.Fields[name]; value != "" {
					text.WriteString(name + ": " + value + "\n")
				}
			}
		}
		text.WriteString("\n")

		if text.Len() > room+len("\n\n") {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return text.String(), err
}
