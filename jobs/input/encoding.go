package input

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/wlynxg/chardet"
	"github.com/wlynxg/chardet/lookup"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bom = "\uFEFF"

	// Below this confidence chardet cannot tell the Latin alphabets apart, and the
	// commonest of them is assumed.
	minConfidence   = 0.8
	assumedEncoding = "Windows-1252"
	detectionBytes  = 64 << 10
)

var declaredCharset = pattern(`(?is)^\s*(?:<\?xml[^>]*encoding|(?:<.*?)?<meta[^>]*charset)\s*=\s*["']?([\w-]+)`)

// encodingNamed returns nil for a name that is not known.
func encodingNamed(name string) encoding.Encoding {
	// The web's names come first, as there ISO-8859-1 stands for Windows-1252.
	if enc, err := htmlindex.Get(name); err == nil && enc != encoding.Replacement {
		return enc
	}
	enc, _ := lookup.LookupEncoding(name)
	return enc
}

// detectEncoding asks chardet about bytes that are not UTF-8. sure is false if
// chardet's answer was too doubtful to take.
func detectEncoding(sample []byte) (name string, sure bool) {
	result := chardet.Detect(sample[:min(len(sample), detectionBytes)])
	name = cmp.Or(result.Charset, result.Encoding)
	if result.Confidence < minConfidence || encodingNamed(name) == nil || encodingNamed(name) == unicode.UTF8 {
		return assumedEncoding, false
	}
	return name, true
}

func (s *source) warnOfAssumedEncoding(line int, name string) {
	s.warn(line, "the text does not state its encoding and was read as %s; if letters look wrong, set input.encoding or save it as UTF-8", name)
}

// findEncoding settles how the source's bytes become text.
func (s *source) findEncoding(head []byte) error {
	if bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		name, _ := detectEncoding(head)
		if !strings.HasPrefix(name, "UTF-") {
			name = strings.ToUpper(s.options.Encoding)
		}
		if strings.HasPrefix(name, "UTF-16") || strings.HasPrefix(name, "UTF-32") {
			return s.useWideEncoding(name)
		}
	}

	s.useEncoding("UTF-8", encoding.Nop)
	seen, err := s.scanText()
	if err != nil || seen.invalidLine == 0 {
		return err
	}

	name := s.options.Encoding
	if m := declaredCharset().FindSubmatch(head); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) && encodingNamed(string(m[1])) != nil {
		name = string(m[1])
	}

	if name == "" {
		var sure bool
		name, sure = detectEncoding(seen.sample)
		if !sure && seen.hasUTF8Line {
			return faultf(seen.invalidLine, "this line is not UTF-8, though others are; save the file again as UTF-8, or set input.encoding")
		}
		s.warnOfAssumedEncoding(seen.invalidLine, name)
	}
	if encodingNamed(name) == unicode.UTF8 {
		return faultf(seen.invalidLine, "this line is not UTF-8; save the file again as UTF-8, or correct input.encoding")
	}

	s.useEncoding(name, encodingNamed(name))
	return nil
}

func (s *source) useWideEncoding(name string) error {
	if s.size%2 != 0 {
		return faultf(0, "this %s file ends in the middle of a character; export it again", name)
	}
	s.useEncoding(name, encodingNamed(name))
	_, err := s.scanText()
	return err
}

func (s *source) useEncoding(name string, enc encoding.Encoding) {
	s.found.Encoding = name
	s.encoding = enc
}

// textScan is what a pass over the whole text found. A file's only umlaut may come last.
type textScan struct {
	invalidLine int    // the first that is not UTF-8; 0 if there is none
	sample      []byte // the first lines that are not UTF-8
	hasUTF8Line bool   // some line is UTF-8 and more than ASCII
}

// scanText fails on a zero byte, which no text holds.
func (s *source) scanText() (textScan, error) {
	var seen textScan
	r, err := s.text()
	if err != nil {
		return seen, err
	}

	pieces := bufio.NewScanner(r)
	pieces.Buffer(nil, 2*detectionBytes)
	pieces.Split(scanLinePieces)
	for line := 1; pieces.Scan(); {
		piece := pieces.Bytes()
		switch {
		case bytes.IndexByte(piece, 0) >= 0 && line == 1:
			return seen, errBinary
		case bytes.IndexByte(piece, 0) >= 0:
			return seen, faultf(line, "the text holds a zero byte, so the file is damaged; export it again")
		case utf8.Valid(piece):
			seen.hasUTF8Line = seen.hasUTF8Line || utf8.RuneCount(piece) < len(piece)
		case len(seen.sample) < detectionBytes:
			seen.invalidLine = cmp.Or(seen.invalidLine, line)
			seen.sample = append(seen.sample, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			line++
		}
	}
	return seen, pieces.Err()
}

// scanLinePieces splits text after each line end, and a long line between characters.
func scanLinePieces(data []byte, atEOF bool) (advance int, piece []byte, err error) {
	advance = bytes.IndexByte(data, '\n') + 1
	switch {
	case advance > 0:
	case len(data) > detectionBytes:
		advance = detectionBytes
		for advance > detectionBytes-utf8.UTFMax && !utf8.RuneStart(data[advance]) {
			advance--
		}
	case atEOF && len(data) > 0:
		advance = len(data)
	default:
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// decode returns a part of a mail as UTF-8, if the mail has not said how to.
func (s *source) decode(line int, text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}

	name := s.options.Encoding
	if name == "" {
		name, _ = detectEncoding(text)
		s.warnOfAssumedEncoding(line, name)
	}
	decoded, _ := encodingNamed(name).NewDecoder().Bytes(text) // a byte with no meaning becomes U+FFFD
	return string(decoded)
}

// nameAsUTF8 reads the name of a file in an archive, which is too short to detect anything in.
func nameAsUTF8(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.Windows1252.NewDecoder().String(name) // every byte maps to something
	}
	return name
}

// text opens the source as UTF-8 with \n line ends and no byte-order mark.
func (s *source) text() (io.Reader, error) {
	r, err := s.open()
	if err != nil {
		return nil, err
	}
	if s.encoding != encoding.Nop {
		r = s.encoding.NewDecoder().Reader(r)
	}
	return transform.NewReader(r, &lineEnds{}), nil
}

// readText returns the whole source as text. what names it in the error for one over the limit.
func (s *source) readText(what string, limit int) (string, error) {
	r, err := s.text()
	if err != nil {
		return "", err
	}
	data, err := readAll(r, what, limit)
	return string(data), err
}

func readAll(r io.Reader, what string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(0, what, limit)
	}
	return data, err
}
