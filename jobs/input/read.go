package input

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/internal/bounded"
)

// What reading may cost. docs/inputs.md states these.
const (
	baseTime   = 30 * time.Second // processor time for any file
	timePerMiB = 5 * time.Second
	maxTime    = 15 * time.Minute

	// All of a file's items, with the names of their fields, may be maxGrowth times
	// its size, or minYield if that is more. A small file cannot fill the ledger.
	maxGrowth = 1000
	minYield  = 256 << 20
)

var (
	// ErrBusy means that a file is still being written. Leave it for the next run.
	ErrBusy = errors.New("still being written; it will be read once it is closed")

	// ErrTooCostly means that a file or page was refused because reading it passed
	// the bound on memory, on time or on the size of what it yields.
	ErrTooCostly = errors.New("it is too costly to read")
)

// Read passes each item of a file to yield, as a stream. It checks the whole
// file first, so a damaged one yields nothing, and the error gives file, line
// and cause. An error from yield ends the reading and is returned as it is.
//
// The file is parsed in a child process, which is the running binary started
// again. The error wraps ErrTooCostly if that process passes its bounds.
//
// The error wraps ErrBusy if some process has the file open for writing, or if
// it changed while it was read. Only these two errors can come after items,
// which the caller should then drop.
func Read(file File, yield func(Item) error) (Detected, error) {
	return ReadContext(context.Background(), file, yield)
}

// ReadContext is Read, and gives up when ctx ends.
func ReadContext(ctx context.Context, file File, yield func(Item) error) (Detected, error) {
	f, err := file.Open()
	if err != nil {
		return Detected{}, err
	}
	defer f.Close()

	info, err := f.Stat()
	switch {
	case err != nil:
		return Detected{}, located(file.Path, err)
	case openForWriting(f, info):
		return Detected{}, located(file.Path, ErrBusy)
	case info.Size() > maxFile:
		return Detected{}, located(file.Path, tooLarge(0, "the file", maxFile))
	}

	return readOpen(ctx, f, info, fileTask{Path: file.Path, Name: file.Path, Options: file.Options}, yield)
}

// Content is a file that is in memory, such as a mail or the reply of a server.
type Content struct {
	Path    string // how items and messages name it
	Ext     string // such as ".eml"; it hints at the format as a file's extension would
	Data    []byte
	Options Options
}

// ReadContent is ReadContext for a file that is in memory.
func ReadContent(ctx context.Context, content Content, yield func(Item) error) (Detected, error) {
	f, err := os.CreateTemp("", "nightjar-content-")
	if err != nil {
		return Detected{}, located(content.Path, err)
	}
	defer f.Close()

	// The file loses its name before it gets its content, so a kill leaves none of it behind.
	if err := os.Remove(f.Name()); err != nil {
		return Detected{}, located(content.Path, err)
	}
	if _, err := f.Write(content.Data); err != nil {
		return Detected{}, located(content.Path, err)
	}
	info, err := f.Stat()
	if err != nil {
		return Detected{}, located(content.Path, err)
	}
	return readOpen(ctx, f, info, fileTask{Path: content.Path, Name: "content" + content.Ext, Options: content.Options}, yield)
}

func readOpen(ctx context.Context, f *os.File, info os.FileInfo, task fileTask, yield func(Item) error) (Detected, error) {
	if err := task.Options.Check(); err != nil {
		return Detected{}, located(task.Path, err)
	}

	// A child that passes a limit cannot clean up after itself.
	task.Scratch = filepath.Join(os.TempDir(), "nightjar-read-"+rand.Text())
	defer os.RemoveAll(task.Scratch)

	r := &reading{file: f, opened: info, yield: yield}
	allowed := min(baseTime+time.Duration(info.Size()>>20)*timePerMiB, maxTime)
	err := bounded.Run(ctx, bounded.Request{Args: task.args(), File: f, CPU: allowed}, r.receive)
	err = explainBound(err, allowed)

	// An attachment must not cost the mail that it came with.
	if errors.Is(err, ErrTooCostly) && r.yielded == 0 && holdsMail(f, task) {
		task.SkipAttachments = true
		err = bounded.Run(ctx, bounded.Request{Args: task.args(), File: f, CPU: allowed}, r.receive)
		err = explainBound(err, allowed)
	}

	switch {
	case r.stopped != nil:
		return r.found, r.stopped
	case r.changed():
		return r.found, located(task.Path, ErrBusy)
	case err != nil:
		return r.found, located(task.Path, err)
	}
	return r.found, r.damage
}

func holdsMail(f *os.File, task fileTask) bool {
	head, _ := peek(io.NewSectionReader(f, 0, headSize), nil) // what cannot be read is no mail
	src := &source{path: task.Path, name: task.Name}
	return src.isMail(head)
}

// explainBound words a bound that the child passed, and returns any other error as it is.
func explainBound(err error, allowed time.Duration) error {
	const repair = "save it in a plainer form, or split it"
	switch {
	case errors.Is(err, bounded.ErrMemory):
		return fmt.Errorf("%w: it takes more than the limit of %d MiB of memory; %s", ErrTooCostly, bounded.MaxMemory>>20, repair)
	case errors.Is(err, bounded.ErrTime):
		return fmt.Errorf("%w: it takes more than the limit of %.0f seconds; %s", ErrTooCostly, allowed.Seconds(), repair)
	case errors.Is(err, bounded.ErrReply):
		return fmt.Errorf("%w: one item comes to more than the limit of %d MiB; %s", ErrTooCostly, bounded.MaxReply>>20, repair)
	}
	return err
}

// reading takes the child's replies about one file.
type reading struct {
	file   *os.File
	opened os.FileInfo
	yield  func(Item) error

	found   Detected
	damage  error // what the child found wrong with the file
	stopped error // from yield

	shape     Item  // the type, path and names of the items that follow
	namesSize int64 // of shape.Names
	yielded   int64 // bytes of all items so far
}

func (r *reading) receive(reply []string) error {
	kind, parts := reply[0], reply[1:]
	switch kind {
	case replyFound:
		if r.changed() {
			return ErrBusy
		}
		r.found = Detected{}
		return json.Unmarshal([]byte(parts[0]), &r.found)
	case replyDamage:
		r.damage = errors.New(parts[0])
	case replyShape:
		r.shape = Item{Type: parts[0], Path: parts[1], Names: parts[2:]}
		r.namesSize = totalSize(r.shape.Names)
	case replyItem:
		return r.receiveItem(parts[0], parts[1:])
	}
	return nil
}

func (r *reading) receiveItem(line string, values []string) (err error) {
	r.yielded += r.namesSize + totalSize(values)
	if limit := max(r.opened.Size()*maxGrowth, minYield); r.yielded > limit {
		return fmt.Errorf("%w: its items come to more than the limit of %d MiB for its size; shorten its headers or repeated texts", ErrTooCostly, limit>>20)
	}

	item := r.shape
	item.Line, err = strconv.Atoi(line)
	if err != nil {
		return err
	}
	item.Fields = make(map[string]string, len(values))
	for i, name := range item.Names {
		item.Fields[name] = values[i]
	}

	r.stopped = r.yield(item)
	return r.stopped
}

// changed reports whether the file was written to since it was opened.
func (r *reading) changed() bool {
	now, err := r.file.Stat()
	return err != nil || now.Size() != r.opened.Size() || !now.ModTime().Equal(r.opened.ModTime())
}

func totalSize(texts []string) (size int64) {
	for _, text := range texts {
		size += int64(len(text))
	}
	return size
}
