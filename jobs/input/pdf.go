package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klippa-app/go-pdfium"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// maxPDFPages keeps a book within the reader's time.
const maxPDFPages = 50

// pdfEngine is PDFium, Chromium's PDF reader, as WebAssembly. It is loaded only in
// a reading process that meets a PDF, and sees no file system. It is interpreted,
// because compiling it takes longer than reading most files does.
var pdfEngine = sync.OnceValues(func() (pdfium.Pool, error) {
	features := api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling
	return webassembly.Init(webassembly.Config{
		MaxTotal:      1,
		RuntimeConfig: wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(features).WithDebugInfoEnabled(false),
		FSConfig:      wazero.NewFSConfig(),
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
})

func (s *source) checkPDF() (stream, error) {
	s.found.Format = "pdf"
	content, err := s.readerAt("a PDF inside an archive")
	if err != nil {
		return nil, err
	}

	pool, err := pdfEngine()
	if err != nil {
		return nil, fmt.Errorf("load the PDF reader: %w", err)
	}
	engine, err := pool.GetInstance(baseTime)
	if err != nil {
		return nil, fmt.Errorf("load the PDF reader: %w", err)
	}
	defer engine.Close()

	text, err := s.pdfText(engine, io.NewSectionReader(content, 0, s.size))
	if errors.Is(err, pdfiumerrors.ErrPassword) {
		return nil, errors.New("the PDF has a password; save it without one")
	}
	if err != nil {
		return nil, faultf(0, "the PDF is damaged or cut short (%.200s); export it again", err)
	}

	if trim(text) == "" {
		s.warn(0, "the PDF has no text, and may be a scan; it is left out until its text is recognised (OCR)")
		return streamOf(), nil
	}
	if s.unread != "" {
		s.warn(0, "%s", s.unread)
	}
	item := s.item(Document, 0, "path", s.path, "title", s.title(), "text", text, "unread", s.unread)
	return s.checked("pdf", streamOf(item))
}

// pdfText also says in s.unread which pages gave nothing.
func (s *source) pdfText(engine pdfium.Pdfium, content io.ReadSeeker) (string, error) {
	opened, err := engine.OpenDocument(&requests.OpenDocument{FileReader: content, FileReaderSize: s.size})
	if err != nil {
		return "", err
	}
	count, err := engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return "", err
	}
	form, err := engine.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: opened.Document})
	hasForm := err == nil && form.FormType != 0

	var pages []string
	read := min(count.PageCount, maxPDFPages)
	for index := range read {
		page := requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: index}}
		found, err := engine.GetPageText(&requests.GetPageText{Page: page})
		if err != nil {
			return "", err
		}

		text := cleanPDFText(found.Text)
		if hasForm {
			text += formValues(engine, page)
		}
		if trim(text) != "" {
			pages = append(pages, trim(text))
		}
	}

	switch {
	case count.PageCount > read:
		s.unread = fmt.Sprintf("only the first %d of its %d pages were read", read, count.PageCount)
	case len(pages) < read:
		s.unread = fmt.Sprintf("no text on %d of its %d pages, which may be scans", read-len(pages), read)
	}
	return strings.Join(pages, "\n\n"), nil
}

// cleanPDFText drops control characters, among them PDFium's marks for a hyphen at a line's end.
func cleanPDFText(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' || r == '\uFFFE' {
			return -1
		}
		return r
	}, unixLines(text))
}

// formValues returns a line for each field that someone filled in. They are not part of a page's text.
func formValues(engine pdfium.Pdfium, page requests.Page) string {
	form, err := engine.GetForm(&requests.GetForm{Page: page})
	if err != nil {
		return "\n(The values in this page's form could not be read.)"
	}

	var lines strings.Builder
	for _, field := range form.Fields {
		value := strings.Join(field.Values, ", ")
		if field.IsChecked != nil && *field.IsChecked {
			value = "yes"
		}
		if field.Value != nil {
			value = cmp.Or(*field.Value, value)
		}
		if value != "" {
			lines.WriteString("\n" + field.Name + ": " + cleanPDFText(value))
		}
	}
	return lines.String()
}
