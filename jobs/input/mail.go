package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"strings"
	"unicode/utf8"

	"github.com/jhillyerd/enmime/v2"
	"github.com/jhillyerd/enmime/v2/mediatype"
)

var (
	bareAddress = pattern(`[^\s<>"',;:()]+@[^\s<>"',;:()]+`)
	quotedWord  = pattern(`=\?[^?\s]+\?[Qq]\?[^?]*\?=`)
	flowedType  = pattern(`(?i)format="?flowed`)
	delspType   = pattern(`(?i)delsp="?yes`)
)

func (s *source) checkMail(head string) (stream, error) {
	if strings.HasPrefix(head, "From ") {
		return s.checked("mbox", s.mboxItems)
	}

	s.found.Format = "mail"
	r, err := s.open()
	if err != nil {
		return nil, err
	}
	item, err := s.mailItem(r, 0)
	if err != nil {
		return nil, err
	}
	return s.checked("mail", streamOf(item))
}

// mailItem reads one mail. line is where it starts in an mbox, and otherwise 0.
func (s *source) mailItem(r io.Reader, line int) (Item, error) {
	raw, err := readAll(r, "the mail", maxHeld)
	if err != nil {
		return Item{}, err
	}
	m := &mailReader{src: s, line: line}
	root, err := m.parse(raw)
	if err != nil {
		return Item{}, err
	}
	text, err := m.text(root, s.depth)
	if err != nil {
		return Item{}, err
	}
	if len(text) > maxItem {
		return Item{}, tooLarge(line, "the mail's text", maxItem)
	}

	header := func(name string) string { return m.header(root, name) }
	bounce := findBounce(root, text)
	attached := m.readAttachments()
	return s.item(Mail, line,
		"from", m.mailboxes(root, "From"),
		"reply_to", m.mailboxes(root, "Reply-To"),
		"subject", header("Subject"),
		"date", isoDate(header("Date")),
		"message_id", header("Message-Id"),
		"text", text+attached.text,
		"to", m.mailboxes(root, "To"),
		"reply_address", cmp.Or(m.address(root, "Reply-To"), m.address(root, "From")),
		"in_reply_to", header("In-Reply-To"),
		"references", cmp.Or(header("References"), header("In-Reply-To")),
		"attachments", strings.Join(attached.names, "; "),
		"unread_attachments", strings.Join(attached.unread, "; "),
		"auto_submitted", autoSubmitted(root, bounce),
		"mailing_list", cmp.Or(header("List-Id"), header("List-Unsubscribe"), bulkPrecedence(root.Header)),
		"bounce", bounce.kind,
		"bounce_recipient", bounce.recipient,
		"bounce_message_id", bounce.messageID,
	), nil
}

// mailReader walks the parts of one mail, and of the mails forwarded in it.
type mailReader struct {
	src         *source
	line        int
	attachments []*enmime.Part
}

func (m *mailReader) parse(raw []byte) (*enmime.Part, error) {
	raw = bytes.TrimLeft(raw, bom+"\r\n")
	if !bytes.Contains(raw, []byte("\n")) {
		raw = bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
	}
	raw = bytes.ReplaceAll(raw, []byte("\r\r\n"), []byte("\r\n"))
	if mboxStart().Match(raw) { // a forwarded mail may keep the line from its mbox
		_, raw, _ = bytes.Cut(raw, []byte("\n"))
	}

	parser := enmime.NewParser(
		enmime.MaxMIMEParts(maxMembers),
		enmime.SkipMalformedParts(true),
		enmime.MultipartWOBoundaryAsSinglePart(true),
		enmime.DisableCharacterDetection(true),
		enmime.SetCustomParseMediaType(parseMediaType),
		enmime.SetReadPartErrorPolicy(func(*enmime.Part, error) bool { return true }), // keep what there is of a damaged part
	)
	root, err := parser.ReadParts(bytes.NewReader(raw))
	if _, tooMany := errors.AsType[*enmime.TooManyPartsError](err); tooMany {
		return nil, faultf(m.line, "the mail has more than the limit of %d parts; split it", maxMembers)
	}
	if err != nil {
		return nil, faultf(max(m.line, 1), "the mail is damaged or cut short (%.200s); save it again", err)
	}

	for _, problem := range root.Errors {
		if problem.Name == enmime.ErrorMissingBoundary || problem.Name == enmime.ErrorMalformedChildPart {
			m.src.warn(m.line, "the mail is damaged or cut short, so some of it may be missing")
		}
	}
	return root, nil
}

// parseMediaType keeps a malformed type from costing the part. It also reads us-ascii
// as UTF-8, which is what programs that name no charset send.
func parseMediaType(value string) (kind string, params map[string]string, invalid []string, err error) {
	kind, params, invalid, err = mediatype.Parse(value)
	if err != nil {
		kind, _, _ = strings.Cut(strings.ToLower(value), ";")
		return strings.TrimSpace(kind), nil, nil, nil
	}

	switch strings.ToLower(params["charset"]) {
	case "us-ascii", "ascii":
		params["charset"] = "utf-8"
	}
	return kind, params, invalid, nil
}

// text returns what a mail program would show of a part, and notes its attachments.
func (m *mailReader) text(part *enmime.Part, depth int) (string, error) {
	if depth > maxNesting {
		return "", tooDeep(m.line)
	}

	kind := part.ContentType
	inDigest := kind == "" && part.Parent != nil && part.Parent.ContentType == "multipart/digest"
	switch {
	case part.FirstChild != nil:
		return m.textOfChildren(part, depth)
	case kind == "message/rfc822", kind == "message/global", inDigest:
		return m.forwardedText(part, depth)
	case kind == "message/delivery-status", kind == "text/rfc822-headers", kind == "message/disposition-notification":
		return "", nil // for programs: the report's first part says the same in words
	case part.Disposition == "attachment", !isBodyType(kind):
		m.attachments = append(m.attachments, part)
		return "", nil
	}

	text := unixLines(m.src.decode(m.line, part.Content))
	if kind == "text/html" {
		return htmlText(text)
	}
	return trim(joinFlowedLines(text, part.Header.Get("Content-Type"))), nil
}

func isBodyType(kind string) bool {
	switch kind {
	case "", "text", "text/plain", "text/html", "text/enriched":
		return true
	}
	return strings.HasPrefix(kind, "multipart/") || !strings.Contains(kind, "/") // its parts or its type were not found
}

// textOfChildren joins the texts of a part's parts. Of alternatives it keeps the
// first, which is the plainest, unless that only says to look at another.
func (m *mailReader) textOfChildren(part *enmime.Part, depth int) (string, error) {
	var texts []string
	for child := part.FirstChild; child != nil; child = child.NextSibling {
		text, err := m.text(child, depth+1)
		switch {
		case err != nil:
			return "", err
		case text == "":
		case part.ContentType != "multipart/alternative" || len(texts) == 0:
			texts = append(texts, text)
		case len(texts[0]) < 200 && strings.Contains(texts[0], "HTML") && !strings.Contains(text, "HTML"):
			texts[0] = text
		}
	}
	return strings.Join(texts, "\n\n"), nil
}

func (m *mailReader) forwardedText(part *enmime.Part, depth int) (string, error) {
	inner, err := m.parse(part.Content)
	if err != nil {
		m.attachments = append(m.attachments, part) // it is then named as unread
		return "", nil                              //nolint:nilerr // the mail around it is sound
	}

	text, err := m.text(inner, depth+1)
	return "Forwarded message\nFrom: " + m.mailboxes(inner, "From") + "\nSubject: " + m.header(inner, "Subject") + "\n\n" + text, err
}

// joinFlowedLines undoes the wrapping of format=flowed, where a line that ends in a space goes on.
func joinFlowedLines(text, contentType string) string {
	if !flowedType().MatchString(contentType) {
		return text
	}

	joint := " "
	if delspType().MatchString(contentType) {
		joint = ""
	}
	// The line before a signature, and one before a quoted line, stay as they are.
	return strings.NewReplacer("\n-- \n", "\n-- \n", " \n>", " \n>", " \n", joint).Replace(text)
}

// rawHeader returns a header as UTF-8, with its encoded words still encoded.
func (m *mailReader) rawHeader(part *enmime.Part, name string) string {
	for key, values := range part.Header {
		if strings.EqualFold(key, name) && len(values) > 0 { // enmime and net/textproto spell some keys differently
			return m.src.decode(m.line, []byte(quotedWord().ReplaceAllStringFunc(values[0], quoteHighBytes)))
		}
	}
	return ""
}

// quoteHighBytes mends an encoded word in which the sender left bytes unencoded.
func quoteHighBytes(word string) string {
	var mended strings.Builder
	for _, b := range []byte(word) {
		if b < utf8.RuneSelf {
			mended.WriteByte(b)
		} else {
			fmt.Fprintf(&mended, "=%X", b)
		}
	}
	return mended.String()
}

// header returns a header as one line of text.
func (m *mailReader) header(part *enmime.Part, name string) string {
	return decodeWords(m.rawHeader(part, name))
}

func decodeWords(value string) string {
	// Mail that says ISO-8859-1 means Windows-1252, whose quotes and euro sign it uses.
	value = strings.NewReplacer("=?iso-8859-1?", "=?cp1252?", "=?ISO-8859-1?", "=?cp1252?").Replace(value)

	// An envelope is the only way to enmime's decoder that adds no quotes.
	part := enmime.NewPart("text/plain")
	part.Header.Set("Subject", value)
	envelope, err := enmime.EnvelopeFromPart(part)
	if err == nil {
		value = envelope.GetHeader("Subject")
	}
	return oneLine(strings.ToValidUTF8(value, "\uFFFD"))
}

// addresses is empty for a malformed header. The callers then go by its text.
func (m *mailReader) addresses(part *enmime.Part, name string) []*mail.Address {
	list, _ := enmime.ParseAddressList(m.rawHeader(part, name))
	return list
}

// mailboxes writes an address header as "Name <address>", decoded.
func (m *mailReader) mailboxes(part *enmime.Part, header string) string {
	var all []string
	for _, mailbox := range m.addresses(part, header) {
		name := decodeWords(mailbox.Name)
		if strings.ContainsAny(name, `,;:<>@()[]"\`) {
			name = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
		}

		if name == "" {
			all = append(all, mailbox.Address)
		} else {
			all = append(all, name+" <"+mailbox.Address+">")
		}
	}
	return cmp.Or(strings.Join(all, ", "), m.header(part, header))
}

// address returns the first bare address in a header.
func (m *mailReader) address(part *enmime.Part, header string) string {
	if list := m.addresses(part, header); len(list) > 0 {
		return list[0].Address
	}
	return bareAddress().FindString(m.rawHeader(part, header))
}
