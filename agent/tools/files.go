package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultLines = 2000
	maxScan      = 256 << 20 // bytes that one call reads through
	maxPatched   = 16 << 20
)

var errBinary = errors.New("it is not a text file")

// eachLine calls visit with each line and its number until visit returns false.
// A line longer than maxResult comes cut. It reports how many bytes it read.
func eachLine(ctx context.Context, from io.Reader, visit func(n int, line []byte, cut bool) bool) (read int64, err error) {
	lines := bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxResult)
	if head, _ := lines.Peek(4096); bytes.IndexByte(head, 0) >= 0 {
		return 0, errBinary
	}

	n := 0
	inLongLine := false // the rest of a line that came cut is skipped
	for ctx.Err() == nil {
		line, more, err := lines.ReadLine()
		if err == io.EOF {
			return read, nil
		}
		if err != nil {
			return read, err
		}

		read += int64(len(line)) + 1
		if read > maxScan {
			return read, fmt.Errorf("it is over %d MiB; use a command", maxScan>>20)
		}
		if !inLongLine {
			n++
			if !visit(n, line, more) {
				return read, nil
			}
		}
		inLongLine = more
	}
	return read, ctx.Err()
}

type readOutput struct {
	Content    string `json:"content"`
	TotalLines *int   `json:"total_lines,omitempty"` // unknown in a file too big to count
	Truncated  bool   `json:"truncated,omitempty"`
	Hint       string `json:"hint,omitempty"`
}

var lineNumbers = lazyRegexp(`(?m)^\d+\|`)

func (o readOutput) result() Result {
	return Result{Data: lineNumbers().ReplaceAllString(o.Content, "")}
}

func (b *Box) readFile(ctx context.Context, a *arguments) (output, error) {
	name := a.filled("path")
	first := a.count("offset", 1)
	limit := a.count("limit", defaultLines)
	if a.err != nil {
		return nil, a.err
	}
	f, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	var out readOutput
	var text strings.Builder
	total := 0
	next := 0 // the first line that did not fit
	_, err = eachLine(ctx, f, func(n int, line []byte, cut bool) bool {
		total = n
		switch {
		case n < first || next > 0: // only counted
		case n-first >= limit, text.Len() > 0 && text.Len()+len(line) > maxResult:
			next = n
		default:
			fmt.Fprintf(&text, "%d|%s\n", n, line)
			if cut {
				out.Hint = fmt.Sprintf("Line %d is cut short. ", n)
			}
		}
		return true
	})

	// An error after the wanted lines were read costs only the count.
	if err != nil && (next == 0 || ctx.Err() != nil) {
		return nil, cannot("read", name, err)
	}
	if err == nil {
		out.TotalLines = &total
	}
	if first > max(total, 1) {
		return nil, cannot("read", name, fmt.Errorf("offset %d is past its last line, %d", first, total))
	}

	if next > 0 {
		out.Hint += fmt.Sprintf("Go on with offset=%d.", next)
	}
	out.Content = strings.TrimSuffix(text.String(), "\n")
	out.Truncated = out.Hint != ""
	return out, nil
}

// writeOutput tells of a write, and holds no outside text.
type writeOutput map[string]any

func (writeOutput) result() Result { return Result{} }

func (b *Box) writeFile(_ context.Context, a *arguments) (output, error) {
	name := a.filled("path")
	content := a.text("content")
	if a.err != nil {
		return nil, a.err
	}
	path, err := b.save(name, content)
	return writeOutput{"path": path, "bytes_written": len(content)}, err
}

// patching bounds how many patches run at once, since each holds several copies of its file.
var patching = make(chan struct{}, 2)

func (b *Box) patch(ctx context.Context, a *arguments) (output, error) {
	name := a.filled("path")
	old := a.text("old_string")
	replacement := a.text("new_string")
	all := a.flag("replace_all")
	if old == "" {
		a.fail("old_string is empty; use write_file for a new file")
	}
	if a.err != nil {
		return nil, a.err
	}

	select {
	case patching <- struct{}{}:
		defer func() { <-patching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	f, err := b.open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxPatched+1))
	f.Close()
	if err != nil {
		return nil, cannot("read", name, err)
	}
	text := string(data)

	// read_file shows no carriage returns, so the model cannot quote them.
	allCRLF := strings.Contains(text, "\r\n") && strings.Count(text, "\n") == strings.Count(text, "\r\n")
	if allCRLF && !strings.Contains(old+replacement, "\r") {
		old = strings.ReplaceAll(old, "\n", "\r\n")
		replacement = strings.ReplaceAll(replacement, "\n", "\r\n")
	}

	found := strings.Count(text, old)
	switch {
	case len(text) > maxPatched || len(text)+found*(len(replacement)-len(old)) > maxPatched:
		return nil, cannot("patch", name, fmt.Errorf("it is or would be over %d MiB; use a command", maxPatched>>20))
	case found == 0:
		return nil, cannot("patch", name, errors.New("old_string was not found; read the file and copy the text exactly, without line numbers"))
	case found > 1 && !all:
		return nil, cannot("patch", name, fmt.Errorf("old_string occurs %d times; quote more of it, or set replace_all", found))
	}

	path, err := b.save(name, strings.ReplaceAll(text, old, replacement))
	return writeOutput{"success": true, "path": path, "replacements": found}, err
}
