package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// progressBar is the last line of a terminal's stderr while a run goes on. It reads
// the ledger, so a run that nobody watches pays nothing for it.
type progressBar struct {
	mu      sync.Mutex
	drawn   bool
	quit    chan struct{}
	drawing sync.WaitGroup
}

func (p *progressBar) start(runs scheduler.Runs, run jobs.Run) {
	if screenWidth(os.Stderr) == 0 || os.Getenv("TERM") == "dumb" {
		return
	}
	p.quit = make(chan struct{})
	p.drawing.Go(func() {
		defer p.draw("")
		began := time.Now()
		for {
			select {
			case <-p.quit:
				return
			case <-time.After(200 * time.Millisecond):
			}
			now, err := runs.Get(run.ID)
			if err != nil {
				continue // the run itself reports a ledger that is away
			}

			if now.EndedAt != nil {
				return
			}
			left, _ := runs.Left(now)
			p.draw(progressLine(now, left, time.Since(began)))
		}
	})
}

func (p *progressBar) stop() {
	if p.quit != nil {
		close(p.quit)
		p.drawing.Wait()
	}
}

func (p *progressBar) draw(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replace(line)
}

func (p *progressBar) replace(line string) {
	if p.drawn || line != "" {
		fmt.Fprint(os.Stderr, "\r\x1b[K"+clipped(line, screenWidth(os.Stderr)-1))
	}
	p.drawn = line != ""
}

// tell erases the bar and prints a message. The next draw puts the bar below it.
func (p *progressBar) tell(level, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replace("")
	tell(level, message)
}

func progressLine(run jobs.Run, left int, took time.Duration) string {
	cost := costOf(run.Usage)
	if tokens := run.Usage.InputTokens + run.Usage.OutputTokens; tokens == 0 {
		cost = ""
	} else if run.Usage.USD == nil {
		cost = fmt.Sprint(tokens, " tokens")
	}

	ended := run.Items.Done + run.Items.Failed + run.Items.Skipped
	if ended+left == 0 {
		return joinNonEmpty("  ", run.Job+" is running", took.Round(time.Second).String(), cost)
	}
	const cells = 20
	full := cells * ended / (ended + left)
	var failed, rate, rest string
	if run.Items.Failed > 0 {
		failed = fmt.Sprintf("(%d failed)", run.Items.Failed)
	}

	if ended > 0 {
		rate = fmt.Sprintf("%.1f/s", float64(ended)/took.Seconds())
		if float64(ended) < took.Seconds() {
			rate = fmt.Sprintf("%.1f/min", float64(ended)/took.Minutes())
		}
		rest = (took / time.Duration(ended) * time.Duration(left)).Round(time.Second).String() + " left"
	}

	bar := "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "]"
	return joinNonEmpty("  ", bar, fmt.Sprintf("%d/%d", ended, ended+left), failed, rate, cost, rest)
}
