package input

import (
	"bytes"
	"context"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/nightjar-cron/nightjar/jobs/internal/bounded"
)

const (
	pageTime = 10 * time.Second // processor time for one page
	maxTitle = 300              // bytes
)

// Page is what a reader would see of a web page.
type Page struct {
	Title string
	Text  string // HTML gives a line for each block, with Markdown's marks for headings, lists and cells
	Cut   bool   // there was more text than the caller asked for
}

// ReadPage turns the body of an HTTP reply into at most limit bytes of text. Like
// Read, it parses in a child process, and its error may wrap ErrTooCostly.
func ReadPage(ctx context.Context, contentType string, body []byte, limit int) (Page, error) {
	var page Page
	request := bounded.Request{Args: []string{taskPage, contentType, string(body), strconv.Itoa(limit)}, CPU: pageTime}
	err := bounded.Run(ctx, request, func(reply []string) (err error) {
		page.Title = reply[0]
		page.Text = reply[1]
		page.Cut, err = strconv.ParseBool(reply[2])
		return err
	})
	return page, explainBound(err, pageTime)
}

// parsePage is the child's side of ReadPage.
func parsePage(args []string, reply replyFunc) error {
	contentType, body := args[0], []byte(args[1])
	limit, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}

	kind, _, _ := mime.ParseMediaType(contentType)
	if kind == "" || kind == "application/octet-stream" {
		kind, _, _ = mime.ParseMediaType(http.DetectContentType(body))
	}

	var title, text string
	switch {
	case kind == "text/html" || kind == "application/xhtml+xml":
		title, text = htmlOutline(decodePage(body, contentType))
	case strings.HasPrefix(kind, "text/") || strings.HasSuffix(kind, "json") || strings.HasSuffix(kind, "xml"):
		text = decodePage(body, contentType)
	default:
		return fmt.Errorf("it is %.60s, not text", kind)
	}
	return reply(cutText(title, maxTitle), cutText(text, limit), strconv.FormatBool(len(text) > limit))
}

// decodePage trusts a declared character set, and else valid UTF-8 over a guess.
func decodePage(body []byte, contentType string) string {
	encoding, _, certain := charset.DetermineEncoding(body, contentType)
	if certain || !isUTF8UpToACut(body) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.TrimPrefix(string(body), bom)
}

// isUTF8UpToACut allows for a download that was stopped inside a character. A lone
// odd byte after ASCII is more likely a letter of another character set.
func isUTF8UpToACut(body []byte) bool {
	whole := bytes.TrimRightFunc(body, func(r rune) bool { return r == utf8.RuneError })
	return utf8.Valid(body) || utf8.Valid(whole) && utf8.RuneCount(whole) < len(whole)
}

// cutText cuts text to at most limit bytes, between characters.
func cutText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit, 0)], "")
}
