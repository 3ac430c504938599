package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/systemd"
)

// console is a daemon's stderr. If its reader stalls, lines are dropped and the daemon goes on.
type console struct {
	lines   chan string
	flushed chan struct{}
	lost    atomic.Int64
	journal bool
}

// endOfLines is queued by close. No real line is empty.
const endOfLines = ""

var journalPriorities = map[string]string{"info": "<6>", "warn": "<4>", "error": "<3>"}

func newConsole() *console {
	c := &console{lines: make(chan string, 2048), flushed: make(chan struct{}), journal: systemd.Journal()}
	go c.writeLines()
	return c
}

// writeLines ignores errors, since stderr is where they would be reported.
func (c *console) writeLines() {
	defer close(c.flushed)
	out := bufio.NewWriter(os.Stderr)
	defer out.Flush()

	for line := range c.lines {
		if line == endOfLines {
			return
		}
		_, _ = out.WriteString(line)
		if len(c.lines) > 0 {
			continue
		}

		if n := c.lost.Swap(0); n > 0 {
			fmt.Fprintf(out, "%d lines were dropped here; logs/events.jsonl has them\n", n)
		}
		_ = out.Flush()
	}
}

func (c *console) tell(level, message string) {
	// The journal has its own clock, and reads a priority from each line's start.
	prefix := time.Now().Format(time.DateTime) + " " + level + " "
	if c.journal {
		prefix = journalPriorities[level]
	}
	select {
	case c.lines <- prefix + strings.ReplaceAll(clean(message), "\n", "\n"+prefix) + "\n":
	default:
		c.lost.Add(1)
	}
}

func (c *console) close() {
	timeout := time.After(time.Second)
	select {
	case c.lines <- endOfLines:
	case <-timeout:
		return
	}
	select {
	case <-c.flushed:
	case <-timeout:
	}
}
