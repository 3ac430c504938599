// Package services is what a run works with under one reading of the settings:
// the model client, the hooks, the channels, and the places where it is recorded.
package services

import (
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/scheduler/internal/calendar"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/mcppool"
	"github.com/nightjar-cron/nightjar/scheduler/internal/oauth"
)

// Set does not change. A reload makes a new one, and runs under way keep theirs.
type Set struct {
	*journal.Journal
	Home        string
	Zone        *time.Location
	Environ     []string // our environment, with .env
	Getenv      func(string) string
	LLM         *llm.Client
	Model       string // the default
	Hooks       *hooks.Dispatcher
	Logins      *oauth.Logins
	MCP         *mcppool.Pool
	HTTPTools   map[string]*channel.Tool
	Channels    map[string]channel.Config
	Calendars   map[string]calendar.Calendar // by channel
	Approvals   approval.Config
	Allowlist   []string
	YOLO        bool
	DailyCap    ledger.Cost // over all jobs; zero is none
	DraftExpiry time.Duration
	Retention   time.Duration // of runs; zero is for ever
	Reviewers   map[string]Reviewer
	PublicURL   string

	users sync.WaitGroup
}

// Current holds the Set that new work gets.
type Current struct {
	mu      sync.RWMutex
	set     *Set
	retired sync.WaitGroup
}

// Use returns the current Set, which stays open until done is called.
func (c *Current) Use() (set *Set, done func()) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	c.set.users.Add(1)
	return c.set, c.set.users.Done
}

// Peek returns the current Set for a look at its settings; its hooks may close at any time.
func (c *Current) Peek() *Set {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set
}

// Replace makes next current, and closes the old Set when its users are done.
func (c *Current) Replace(next *Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.set; old != nil {
		c.retired.Go(old.close)
	}
	c.set = next
}

// Close waits for all users, and closes every Set.
func (c *Current) Close() {
	c.Peek().close()
	c.retired.Wait()
}

func (s *Set) close() {
	s.users.Wait()
	s.Hooks.Close()
	s.LLM.Close()
}

// Keep holds a Set that is in use open for longer, until done is called.
func (s *Set) Keep() (done func()) {
	s.users.Add(1)
	return s.users.Done
}
