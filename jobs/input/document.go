package input

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

var heading = pattern(`\A(?:#{1,6}[ \t]+(.+?)[ \t#]*(?:\n|\z)|(.+)\n=+[ \t]*(?:\n|\z))|(?m)^#[ \t]+(.+?)[ \t#]*$`)

// checkDocument reads the whole source as one item. format is "html", "markdown" or "text".
func (s *source) checkDocument(format string) (stream, error) {
	s.found.Format = format
	content, err := s.readText("the document", maxItem)
	if err != nil {
		return nil, err
	}
	if format != "html" {
		return s.documentOf(markdownTitle(content), content)
	}

	title, text, err := htmlDocument(content)
	if err != nil {
		return nil, err
	}
	return s.documentOf(title, text)
}

// documentOf makes the source's one item. Without a title it takes the file's name.
func (s *source) documentOf(title, text string) (stream, error) {
	if trim(text) == "" {
		s.warn(0, "the document has no text")
		return streamOf(), nil
	}
	item := s.item(Document, 0, "path", s.path, "title", cmp.Or(title, s.title()), "text", text)
	return s.checked(s.found.Format, streamOf(item))
}

// markdownTitle takes the title from the front matter, or else from the first heading.
func markdownTitle(text string) string {
	body := trim(text)
	rest, opens := strings.CutPrefix(body, "---\n")
	matter, rest, closes := strings.Cut(rest, "\n---")
	if opens && closes && len(matter) < sampleBytes {
		var front struct{ Title string }
		if yaml.Unmarshal([]byte(matter), &front) == nil && front.Title != "" {
			return front.Title
		}
		body = trim(rest)
	}

	body, _, _ = strings.Cut(body[:min(len(body), headSize)], "```") // a comment in code is no heading
	m := heading().FindStringSubmatch(body)
	if m == nil {
		return ""
	}
	return m[1] + m[2] + m[3] // only one of the three forms has matched
}

// checkVoice leaves the text for a transcriber. The hash tells a new recording
// under an old name.
func (s *source) checkVoice() (stream, error) {
	if s.inArchive() {
		return nil, errBinary // a transcriber could not open it there
	}

	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(s.at, 0, s.size)); err != nil {
		return nil, err
	}
	item := s.item(Voice, 0, "path", s.path, "title", s.title(), "text", "", "sha256", hex.EncodeToString(hash.Sum(nil)))
	return s.checked("audio", streamOf(item))
}
