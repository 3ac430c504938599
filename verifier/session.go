package verifier

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

const (
	backlogWait = 30 * time.Second
	// maxQueue bounds a verifier's backlog. Further turns join the last review.
	maxQueue = 8
	// endingWait covers a full queue of reviews that each run out of time.
	endingWait = (maxQueue + 1) * (reviewTimeout + quickTimeout)
	// maxSteers is how often in a row blockers keep an agent going, since a verifier may never be satisfied.
	maxSteers = 3
	// maxPending bounds the findings that wait for the agent's next turn.
	maxPending = 64
)

const nudge = "A second model, your verifier, reviews each of your turns and may send you findings. Check your facts, and claim only what your tool results show."

// Config is what a Session needs. Its functions are called from several
// goroutines at once; all but Complete may be nil.
type Config struct {
	Settings Settings
	Roster   Roster
	// Task is what the agent was asked to do.
	Task string
	// Model is the job's, for verifiers that name none.
	Model    string
	Complete func(context.Context, llm.Request) (llm.Reply, error)
	// Tools describes read_file and search_files, and CallTool runs one by the
	// agent's own path. Any other tool in the list is ignored.
	Tools    []llm.Tool
	CallTool func(context.Context, llm.ToolCall) string
	// CallsTools says whether a model may be offered tools. One that may not, or
	// that turns out unable to call them, reviews without.
	CallsTools func(model string) bool
	// Redact masks secrets in all that is sent, logged or delivered.
	Redact func(string) string
	// OnFinding gets every review, and OnGate every decision of triage or a pre-call review.
	OnFinding func(Finding)
	OnGate    func(GateDecision)
	// OnReview is told when a verifier starts on a turn.
	OnReview func(verifier string, turn int)
}

func (c *Config) fillDefaults() {
	if c.Redact == nil {
		c.Redact = func(text string) string { return text }
	}
	if c.CallsTools == nil {
		c.CallsTools = func(string) bool { return true }
	}
	if c.OnFinding == nil {
		c.OnFinding = func(Finding) {}
	}
	if c.OnGate == nil {
		c.OnGate = func(GateDecision) {}
	}

	if c.OnReview == nil {
		c.OnReview = func(string, int) {}
	}
}

// Session reviews one conversation. For each turn call BeforeTurn, PhaseGate
// for each tool call, then Observe. When the agent would stop, call Ending;
// once that returns "", read Outcome. Close it at the end.
type Session struct {
	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex
	// changed is closed and replaced whenever a review ends.
	changed  chan struct{}
	enabled  bool
	task     string // not yet redacted
	lanes    []*lane
	pending  []Finding
	told     []string // what the agent was last told, to leave out of reviews
	turn     int      // the last one observed
	attempts int      // of reviews, against max_reviews_per_session
	checks   int      // pre-call reviews in this turn
	steers   int      // since the agent last stopped
	// steeredAt is the turn after which the agent was last kept going.
	steeredAt int
	tally     Tally
}

// New returns a Session. It starts nothing until a turn is to be reviewed.
func New(cfg Config) *Session {
	cfg.fillDefaults()
	s := &Session{cfg: cfg, task: cfg.Task, changed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.SetEnabled(cfg.Settings.Enabled)
	return s
}

// SetEnabled turns reviews and steering on or off from the next turn. It
// resolves nothing: a blocker that is open stays in the Outcome.
func (s *Session) SetEnabled(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enabled = on
	if on && s.lanes == nil {
		for _, r := range s.cfg.reviewers() {
			s.lanes = append(s.lanes, &lane{reviewer: r})
		}
	}
}

// SetTask replaces the task for later turns, as when a person types again.
func (s *Session) SetTask(task string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.task = task
}

// Observe hands over a finished turn, and returns at once.
func (s *Session) Observe(t Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.turn = max(t.Number, s.turn+1)
	s.checks = 0
	if !s.enabled || s.ctx.Err() != nil {
		return
	}

	w := s.newWork(s.turn, s.cfg.Redact(s.task), t.sections(s.clean))
	for _, l := range s.lanes {
		if n := len(l.queue); n >= maxQueue { // the turn joins the last review that waits
			earlier := section{"earlier turns", l.queue[n-1].subject.work}
			l.queue[n-1] = s.newWork(w.turn, w.subject.task, []section{earlier, {"newest turn", w.subject.work}})
			continue
		}
		l.queue = append(l.queue, w)
		if len(l.queue) == 1 {
			s.workers.Go(func() { s.drain(l) })
		}
	}
}

// clean redacts text, and cuts out the findings that the agent echoes.
// Only what was really delivered is cut, so an agent can hide nothing in a tag.
func (s *Session) clean(text string) string {
	for _, told := range s.told {
		text = strings.ReplaceAll(text, told, "")
	}
	return s.cfg.Redact(text)
}

// BeforeTurn returns what to add to the agent's next request: findings that it
// has not seen, and the nudge. With sync_backlog it first waits for reviews.
func (s *Session) BeforeTurn(ctx context.Context) string {
	s.mu.Lock()
	defer s.mu.Unlock()

	if !s.enabled {
		return ""
	}
	if n := s.cfg.Settings.backlog(); n > 0 {
		s.waitBelow(ctx, n, backlogWait)
	}

	text := s.deliver(s.pending)
	if s.turn < s.cfg.Settings.NudgeFirstTurns {
		text = strings.TrimSpace(nudge + "\n" + text)
	}
	return text
}

// Ending is for a conversation about to end. It waits for the last review, and
// returns the message that keeps the agent going, or "" to let it stop.
func (s *Session) Ending(ctx context.Context) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitBelow(ctx, 1, endingWait)

	open := s.blockers()
	settings := s.cfg.Settings
	steeredLately := s.steeredAt > 0 && s.turn-s.steeredAt < settings.ImmunityTurns
	maySteer := s.enabled && settings.BlockerSteer && !steeredLately && s.steers < maxSteers
	if len(open) == 0 || !maySteer || ctx.Err() != nil {
		s.steers = 0
		return ""
	}

	s.steers++
	s.steeredAt = s.turn
	milder := slices.DeleteFunc(s.pending, func(f Finding) bool { return f.Severity == Blocker })
	return "Your verifier raised a blocker, so the work is not finished.\n" + s.deliver(append(open, milder...))
}

// deliver renders findings for the agent, and notes that it has now seen all.
func (s *Session) deliver(findings []Finding) string {
	var elements []string
	for _, f := range findings {
		elements = append(elements, f.element())
	}

	s.pending = nil
	s.told = append(s.told[max(0, len(s.told)-maxPending):], elements...)
	for _, l := range s.lanes {
		for i := range l.open {
			if l.open[i].seenFrom == 0 {
				l.open[i].seenFrom = s.turn + 1
			}
		}
	}
	return strings.Join(elements, "\n")
}

// waitBelow waits until every verifier is fewer than n reviews behind. It is
// called with the lock held, and releases it while it waits.
func (s *Session) waitBelow(ctx context.Context, n int, limit time.Duration) {
	if s.behind() < n {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	for s.behind() >= n && ctx.Err() == nil {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
}

// behind returns the length of the longest queue of reviews.
func (s *Session) behind() (n int) {
	for _, l := range s.lanes {
		n = max(n, len(l.queue))
	}
	return n
}

func (s *Session) blockers() (open []Finding) {
	for _, l := range s.lanes {
		for _, b := range l.open {
			open = append(open, b.Finding)
		}
	}
	return open
}

// Outcome is where a conversation stands with its verifiers.
type Outcome struct {
	// Reviewed means that a turn was handed to the verifiers.
	Reviewed bool `json:"reviewed"`
	// Verified means that every verifier's last review succeeded, that no
	// blocker is open, and that max_reviews_per_session left no turn out.
	Verified bool `json:"verified"`
	// Hold means that drafts and deliveries must wait for a person: a blocker
	// is open, or a last review failed or never ended.
	Hold bool `json:"hold"`
	// Reason says why reviewed work is not verified.
	Reason string `json:"reason,omitempty"`
	// Blockers are unresolved. Any makes the run flagged.
	Blockers []Finding `json:"blockers,omitempty"`
	// Failed has a finding of RuleReviewsFailed for each verifier whose every
	// review failed. OnFinding has not had them.
	Failed []Finding `json:"failed,omitempty"`
}

// Outcome reports on the reviews so far. Call Ending first to wait for them.
func (s *Session) Outcome() Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()

	o := Outcome{Blockers: s.blockers()}
	var failure string // of a review, which holds the drafts
	var gap string     // why turns had no review, which holds nothing
	for _, l := range s.lanes {
		o.Reviewed = o.Reviewed || l.used || len(l.queue) > 0
		if l.failure != "" && !l.succeeded {
			o.Failed = append(o.Failed, reviewsFailed(s.turn, l.reviewer, l.failure))
		}

		switch {
		case len(l.queue) > 0:
			failure = "the last review by " + l.name + " did not end"
		case l.failure != "":
			failure = "the last review by " + l.name + " failed: " + l.failure
		case l.capped:
			gap = "max_reviews_per_session was reached before the last turn"
		case l.used && !l.succeeded:
			gap = "triage skipped every turn"
		}
	}

	switch {
	case len(o.Blockers) > 0:
		o.Hold = true
		o.Reason = "unresolved blocker from " + o.Blockers[0].Verifier + ": " + o.Blockers[0].Finding
	case failure != "":
		o.Hold = true
		o.Reason = "unverified: " + failure
	case gap != "":
		o.Reason = "unverified: " + gap
	default:
		o.Verified = o.Reviewed
	}
	return o
}

// Status says whether reviews are on, and sums them up for each verifier.
func (s *Session) Status() (enabled bool, verifiers []Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		s.tally.row("", l.name)
	}
	return s.enabled, s.tally.Summaries()
}

// Close abandons the reviews under way. No function of the Config is called
// after it returns.
func (s *Session) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.workers.Wait()
}
