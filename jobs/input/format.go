package input

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

const headSize = 4096 // how much of a file tells its format

var (
	headerLine    = pattern(`^([!-9;-~]+):`)
	feedStart     = pattern(`(?is)^(?:<\?.*?\?>\s*|<!--.*?-->\s*|<!doctype[^>\[]*(?:\[.*?\])?\s*>\s*)*<(?:rss|(?:\w+:)?feed|rdf:rdf)[\s>]`)
	htmlStart     = pattern(`(?is)^(?:<\?.*?\?>\s*|<!--.*?-->\s*)*<(?:!doctype\s+html|html|head|body|meta|table)[\s>]`)
	jsonFeedStart = pattern(`(?s)^\{.*"version"\s*:\s*"https?:\\?/\\?/jsonfeed\.org`)
	jsonStart     = pattern(`^(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:|^\[\s*\]$`)
)

// hasExt takes a list such as ".csv .tsv".
func (s *source) hasExt(exts string) bool {
	return slices.Contains(strings.Fields(exts), strings.ToLower(path.Ext(s.name)))
}

// title is the file's name without its extension.
func (s *source) title() string {
	return strings.TrimSuffix(path.Base(s.name), path.Ext(s.name))
}

// check finds the format, by content first and extension second, and reads the
// whole source once for damage.
func (s *source) check() (stream, error) {
	head, err := peek(s.open())
	if err != nil {
		return nil, err
	}

	starts := func(magics ...string) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return strings.HasPrefix(head, magic) })
	}
	switch {
	case head == "":
		return s.empty()
	case starts("PK\x03\x04", "PK\x05\x06"):
		return s.checkZip()
	case starts("\x1f\x8b"):
		return s.checkGzip()
	case starts("\xd0\xcf\x11\xe0"):
		return nil, errors.New("this is an old binary Office file (.xls, .doc, .msg) or has a password; save it as .xlsx, .csv or .eml without one")
	case starts("%PDF-"), s.hasExt(".pdf") && strings.Contains(head, "%PDF-"):
		return s.checkPDF()
	case starts("\x89PNG", "\xff\xd8\xff", "GIF87a", "GIF89a", `{\rtf`):
		return nil, errBinary
	case starts("OggS\x00", "fLaC\x00", "ID3\x03", "ID3\x04"), s.hasExt(".ogg .oga .opus .mp3 .mpga .m4a .wav .flac .aac .amr .webm"):
		return s.checkVoice()
	case s.isMail(head):
		return s.checkMail(head) // its parts name their own charsets
	}
	if err := s.findEncoding([]byte(head)); err != nil {
		return nil, err
	}
	return s.checkText()
}

func (s *source) checkText() (stream, error) {
	head, err := peek(s.text())
	if err != nil {
		return nil, err
	}

	short := len(head) < headSize
	head = trim(head)
	namedTable := s.hasExt(".csv .tsv .tab .psv .xls .xlsx")
	switch {
	case head == "" && short:
		return s.empty()
	case s.hasExt(".md .markdown .mdx"):
		return s.checkDocument("markdown")
	case feedStart().MatchString(head), jsonFeedStart().MatchString(head):
		return s.checkFeed()
	case htmlStart().MatchString(head) && namedTable:
		return s.checkHTMLTable()
	case htmlStart().MatchString(head), s.hasExt(".html .htm .xhtml"):
		return s.checkDocument("html")
	case strings.HasPrefix(head, "<?xml"), s.hasExt(".xml .rss .atom"):
		return s.checkFeed()
	case jsonStart().MatchString(head):
		return s.checkJSON()
	case s.hasExt(".eml"):
		return nil, faultf(1, "this is not a mail: it does not start with headers such as From and Subject; save the message again as .eml")
	}

	dialect, err := s.findDialect()
	switch {
	case err != nil:
		return nil, err
	case namedTable && !s.hasExt(".xlsx .xls"), dialect.convincing:
		return s.checkDelimited(dialect)
	case namedTable:
		return nil, faultf(1, "this is neither a workbook nor a table; export it again")
	case s.hasExt(".json .jsonl .ndjson"):
		return s.checkJSON()
	}
	return s.checkDocument("text")
}

func (s *source) empty() (stream, error) {
	s.warn(0, "the file is empty")
	return s.checked("empty", streamOf())
}

// peek returns the start of a reader. It takes the two results of the call that opened it.
func peek(r io.Reader, err error) (string, error) {
	if err != nil {
		return "", err
	}
	head, err := io.ReadAll(io.LimitReader(r, headSize))
	return string(head), err
}

// isMail asks more of a file that is not named or filed as mail, since a memo
// may start with From and Subject too.
func (s *source) isMail(head string) bool {
	var from, transport, others int // headers: From, those that only mail servers and programs write, and the rest
	for i, line := range strings.Split(unixLines(strings.TrimLeft(head, bom+"\r\n")), "\n") {
		m := headerLine().FindStringSubmatch(line)
		if m == nil {
			startsMbox := i == 0 && strings.HasPrefix(line, "From ")
			continuesHeader := i > 0 && (strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t"))
			if startsMbox || continuesHeader {
				continue
			}
			break
		}
		switch strings.ToLower(m[1]) {
		case "from":
			from++
		case "received", "message-id", "mime-version", "return-path", "delivered-to", "content-type":
			transport++
		default:
			others++
		}
	}

	folder := path.Base(path.Dir(s.path))
	inMaildir := (folder == "cur" || folder == "new") && !s.hasExt(".md .txt .csv .tsv .json .jsonl")
	if s.hasExt(".eml .mbox") || inMaildir {
		return from+transport+others > 0
	}
	return !s.hasExt(".md") && (from > 0 && transport > 0 || transport > 1 || from > 0 && others > 1 && !s.hasExt(".txt"))
}
