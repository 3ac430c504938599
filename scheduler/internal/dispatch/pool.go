package dispatch

import (
	"slices"
	"sync"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Pool runs claimed runs, a bounded number at a time. It has no goroutine while
// idle, and its queue holds at most one run of each job.
type Pool struct {
	Work func(ledger.Run)

	mu      sync.Mutex
	size    int
	busy    int
	waiting []ledger.Run
	workers sync.WaitGroup
}

// Resize sets how many runs may be under way at once.
func (p *Pool) Resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	p.startWorkers()
}

// Add queues a run, and does not block.
func (p *Pool) Add(run ledger.Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, run)
	p.startWorkers()
}

// Remove takes out a run that has not begun, and reports whether it was there.
func (p *Pool) Remove(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, run := range p.waiting {
		if run.ID == id {
			p.waiting = slices.Delete(p.waiting, i, i+1)
			return true
		}
	}
	return false
}

func (p *Pool) startWorkers() {
	for p.busy < p.size && len(p.waiting) > 0 {
		run := p.take()
		p.busy++
		p.workers.Go(func() { p.work(run) })
	}
}

func (p *Pool) take() ledger.Run {
	run := p.waiting[0]
	p.waiting = p.waiting[1:]
	if len(p.waiting) == 0 {
		p.waiting = nil
	}
	return run
}

func (p *Pool) work(run ledger.Run) {
	for {
		p.Work(run)
		p.mu.Lock()
		if len(p.waiting) == 0 || p.busy > p.size {
			p.busy--
			p.mu.Unlock()
			return
		}
		run = p.take()
		p.mu.Unlock()
	}
}

// Stop starts no more runs, and returns those that never began.
func (p *Pool) Stop() []ledger.Run {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := p.waiting
	p.size = 0
	p.waiting = nil
	return left
}

// Wait returns when no run is under way or waiting.
func (p *Pool) Wait() { p.workers.Wait() }
