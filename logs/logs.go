// Package logs writes, masks, rotates and reads JSON Lines files. Any number
// of processes may share a folder.
package logs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// eventsFile is the name of the file that Event writes.
const eventsFile = "events.jsonl"

const (
	defaultMaxBytes = 8 << 20
	minMaxBytes     = 1 << 10

	maxQueue = 2 << 20 // bytes
	// gatherTime lets lines gather, so that a burst costs few system calls.
	gatherTime = 2 * time.Millisecond
	// stallAfter is how long one write may take before callers stop waiting.
	stallAfter = 2 * time.Second
	closeWait  = 5 * time.Second
	// reportEvery spaces the reports of a lasting fault.
	reportEvery = time.Minute
)

var errStuck = errors.New("a write does not return; check the disk")

// Config says where the files are and when they rotate.
type Config struct {
	Dir string
	// MaxBytes is the size that no file passes. Zero means 8 MiB.
	MaxBytes int64
	// Keep is the number of older files, NAME.1 and up. Zero means 1.
	Keep int
	// OnError is told of lost lines: at once, then at most once a minute, and at
	// Close. It may be called from any goroutine, and must not block.
	OnError func(error)
}

// Logs writes the files of one folder. It is safe for concurrent use. While
// idle it holds no goroutine, timer or open file.
type Logs struct {
	cfg   atomic.Pointer[Config]
	masks atomic.Pointer[masks]
	sink  func(cfg *Config, file string, lines []byte) (unwritten int, err error)

	mu         sync.Mutex
	queue      *batch      // waiting to be written, or nil
	writing    *batch      // being written, or nil
	progressAt time.Time   // when the writer last made progress
	start      *time.Timer // starts the writer; nil once that has ended

	lost       int64
	reported   int64 // of lost, how many OnError has heard of
	recorded   int64 // of lost, how many a logs_lost event has counted
	lastErr    error
	lastReport time.Time
}

// batch is the lines that are written together, by file.
type batch struct {
	files map[string][]byte
	size  int
	done  chan struct{}
}

// Open returns the logs of a folder. It touches nothing until the first line.
func Open(cfg Config) *Logs {
	l := &Logs{sink: new(appender).appendLines}
	l.Configure(cfg)
	l.masks.Store(newMasks(nil, nil))
	return l
}

// Configure replaces the settings.
func (l *Logs) Configure(cfg Config) {
	if cfg.MaxBytes <= 0 {
		cfg.MaxBytes = defaultMaxBytes
	}
	cfg.MaxBytes = max(cfg.MaxBytes, minMaxBytes)
	cfg.Keep = max(cfg.Keep, 1)
	l.cfg.Store(&cfg)
}

// SetSecrets replaces the known values that are masked everywhere. Values under
// six bytes are left out, since they occur in ordinary text.
func (l *Logs) SetSecrets(values []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.masks.Store(newMasks(values, l.masks.Load().private))
}

// SetPrivate replaces the values that might be secrets, such as the rest of .env.
// They are masked in log lines, by RedactLog and by RedactJSON, but not by Redact.
func (l *Logs) SetPrivate(values []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.masks.Store(newMasks(l.masks.Load().secrets, values))
}

// Redact masks known secrets, and what is surely a token. It is for text that is
// delivered or given to a model, which a needless mask would spoil.
func (l *Logs) Redact(text string) string { return l.masks.Load().sure.text(text) }

// RedactLog masks text as a log line is: also private values, and whatever has
// the shape of a token.
func (l *Logs) RedactLog(text string) string { return l.masks.Load().wide.text(text) }

// RedactJSON is RedactLog for the strings of a valid JSON value, which stays valid.
func (l *Logs) RedactJSON(value []byte) []byte { return l.masks.Load().wide.json(value) }

// Event writes a line to events.jsonl. The keys v, ts, level and event are the
// line's own, and are dropped from fields. Its id is random unless fields has one,
// which must then be as unique: log shippers drop a line whose id they have seen.
func (l *Logs) Event(level, event string, fields map[string]any) {
	id, _ := fields["id"].(string)
	if id == "" {
		id = strings.ToLower(rand.Text())
	}
	head := struct {
		ID    string `json:"id"`
		Level string `json:"level"`
		Event string `json:"event"`
	}{id, level, event}
	body := l.RedactJSON(without(encode(fields), "v", "ts", "id", "level", "event"))
	l.add(eventsFile, join(encode(head), body))
}

// Write adds a struct or map as a line of the named file, with v and ts. It
// waits only while the queue is full and the disk is making progress.
func (l *Logs) Write(file string, record any) {
	l.add(strings.ReplaceAll(file, "/", "_"), l.RedactJSON(without(encode(record), "v", "ts")))
}

func (l *Logs) add(file string, object []byte) {
	object = shorten(object, int(l.cfg.Load().MaxBytes)-stampSize)
	l.mu.Lock()
	for l.queue != nil && l.queue.size >= maxQueue {
		if !l.await(l.queue) {
			l.mu.Unlock()
			l.lose(1, errStuck)
			return
		}
	}
	defer l.mu.Unlock()

	if l.queue == nil {
		l.queue = &batch{files: map[string][]byte{}, done: make(chan struct{})}
	}

	// Stamped under the lock, so that one process's lines are in time order.
	l.queue.files[file] = appendStamped(l.queue.files[file], time.Now(), object)
	l.queue.size += len(object) + stampSize
	if l.start == nil {
		l.start = time.AfterFunc(gatherTime, l.drain)
	}
}

// await waits, with mu released, for the writer's next step toward b. It
// returns false if the writer is stuck.
func (l *Logs) await(b *batch) bool {
	wait := stallAfter
	if l.writing != nil {
		b = l.writing
		wait = stallAfter - time.Since(l.progressAt)
	} else if l.start.Stop() {
		go l.drain()
	}

	if wait <= 0 {
		return false
	}
	l.mu.Unlock()
	defer l.mu.Lock()

	select {
	case <-b.done:
	case <-time.After(wait):
	}
	return true
}

// drain is the writer. It runs until the queue is empty.
func (l *Logs) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()

	for l.queue != nil {
		b := l.queue
		clean := true
		l.queue = nil
		l.writing = b
		for file, lines := range b.files {
			l.progressAt = time.Now()
			l.mu.Unlock()
			if unwritten, err := l.sink(l.cfg.Load(), file, lines); err != nil {
				clean = false
				l.lose(unwritten, err)
			}
			l.mu.Lock()
		}

		if clean && b.files[eventsFile] != nil && l.lost > l.recorded {
			l.recordLoss()
		}
		l.writing = nil
		close(b.done)
	}
	l.start = nil
}

// recordLoss leaves the count of lost lines in the log itself, now that it
// takes lines again. It goes around the queue, which may be full.
func (l *Logs) recordLoss() {
	lost := l.lost
	event := encode(map[string]any{
		"id": strings.ToLower(rand.Text()), "level": "error", "event": "logs_lost",
		"count": lost - l.recorded, "error": l.lastErr.Error(),
	})
	l.mu.Unlock()
	_, err := l.sink(l.cfg.Load(), eventsFile, appendStamped(nil, time.Now(), event))
	l.mu.Lock()
	if err == nil {
		l.recorded = lost
	}
}

func (l *Logs) lose(lines int, err error) {
	l.mu.Lock()
	l.lost += int64(lines)
	l.lastErr = err
	due := time.Since(l.lastReport) >= reportEvery
	l.mu.Unlock()
	if due {
		l.report()
	}
}

func (l *Logs) report() {
	l.mu.Lock()
	fresh := l.lost > l.reported
	lost := l.lost
	err := l.lastErr
	l.reported = l.lost
	l.lastReport = time.Now()
	l.mu.Unlock()
	if cfg := l.cfg.Load(); fresh && cfg.OnError != nil {
		cfg.OnError(fmt.Errorf("cannot write the logs in %s (lines lost so far: %d): %w", cfg.Dir, lost, err))
	}
}

// Lost returns the number of lines that could not be written.
func (l *Logs) Lost() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// Flush waits until the lines added so far are in their files or counted as
// lost. It gives up after a few seconds.
func (l *Logs) Flush() { l.flush() }

// flush returns the number of lines that it gave up waiting for.
func (l *Logs) flush() (waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()

	last := l.queue
	if last == nil {
		last = l.writing
	}

	deadline := time.Now().Add(closeWait)
	for last != nil && (last == l.queue || last == l.writing) {
		if time.Now().After(deadline) || !l.await(last) {
			return l.queue.lines() + l.writing.lines()
		}
	}
	return 0
}

func (b *batch) lines() (n int) {
	if b != nil {
		for _, lines := range b.files {
			n += countLines(lines)
		}
	}
	return n
}

// Close flushes, and tells OnError of every loss that it has not heard of.
// Lines added later are still written.
func (l *Logs) Close() {
	if waiting := l.flush(); waiting > 0 {
		l.lose(waiting, errStuck)
	}
	l.report()
}
