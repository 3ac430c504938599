package verifier

import (
	"fmt"
	"slices"
	"sync"
)

// maxOpen bounds one verifier's unresolved blockers; the newest are kept.
const maxOpen = 8

// lane holds one verifier's reviews of a conversation. It takes the turns in order,
// so that a later review can resolve an earlier blocker. The Session's lock guards it.
type lane struct {
	reviewer
	queue  []*work // the first is under review
	memory memory
	open   []blocker

	failure   string // why the last review failed
	capped    bool   // max_reviews_per_session left the last turn without a review
	used      bool   // a turn has left the queue
	succeeded bool   // some review gave a verdict
}

type blocker struct {
	Finding
	// seenFrom is the first turn that the agent took knowing of it, or 0.
	seenFrom int
}

// work is a turn that waits for review.
type work struct {
	turn    int
	subject subject
	// tier runs triage, once for all verifiers.
	tier func() string
}

func (s *Session) newWork(turn int, task string, parts []section) *work {
	w := &work{turn: turn, subject: render(task, parts, s.cfg.Settings.MaxDeltaChars), tier: func() string { return tierDeep }}
	if s.cfg.Settings.GateEnabled {
		digest := render(task, parts, min(digestChars, s.cfg.Settings.MaxDeltaChars))
		w.tier = sync.OnceValue(func() string { return s.chooseTier(turn, digest) })
	}
	return w
}

// drain reviews a lane's queue until it is empty.
func (s *Session) drain(l *lane) {
	for more := true; more; {
		s.reviewNext(l)

		// The queue moves last, so that Ending returns only after the findings are logged.
		s.mu.Lock()
		l.queue = l.queue[1:]
		more = len(l.queue) > 0
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// reviewNext reviews the first turn in a lane's queue, and logs the findings.
func (s *Session) reviewNext(l *lane) {
	s.mu.Lock()
	w := l.queue[0]
	spent := s.spent()

	// Only a real review can end a blocker or a failure, so triage may not skip it.
	mustReview := len(l.open) > 0 || l.failure != ""
	s.mu.Unlock()

	tier := tierDeep
	if !mustReview && !spent && s.ctx.Err() == nil {
		tier = w.tier()
	}

	var findings []Finding
	if tier != tierSkip && !spent && s.ctx.Err() == nil {
		s.cfg.OnReview(l.name, w.turn)
		answers := s.cfg.askAll(s.ctx, l.reviewer, w.subject, tier, s.cfg.Settings.AgreementOf, s.takeAttempt)
		findings = filters{evidence: true, agree: s.cfg.Settings.AgreementMin}.apply(answers, w.subject)
	}

	s.mu.Lock()
	l.used = true
	if s.ctx.Err() != nil && len(findings) == 0 {
		l.failure = "the conversation ended first"
	} else if tier != tierSkip {
		s.takeReviews(l, w.turn, findings)
	}
	s.mu.Unlock()

	for _, f := range findings {
		s.cfg.OnFinding(f)
	}
}

// spent says whether max_reviews_per_session is used up.
func (s *Session) spent() bool {
	return s.cfg.Settings.MaxReviews > 0 && s.attempts >= s.cfg.Settings.MaxReviews
}

// takeAttempt counts one attempt, if any is left.
func (s *Session) takeAttempt() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spent() {
		return false
	}
	s.attempts++
	return true
}

// takeReviews queues the findings of one turn for the agent, and opens or resolves blockers.
func (s *Session) takeReviews(l *lane, turn int, findings []Finding) {
	need := s.cfg.Settings.AgreementMin
	var readable, clean int // the reviews with a verdict, and those of them with no blocker
	var failure string
	for i := range findings {
		f := &findings[i]
		f.Turn = turn
		if f.Accepted {
			l.memory.filter(f)
		}

		s.tally.count("", *f)
		if f.Error != "" {
			failure = f.Error
			continue
		}

		readable++
		// A blocker that the guard dropped is still no all-clear.
		if f.Severity != Blocker {
			clean++
		}
		if f.Accepted {
			s.pending = appendBounded(s.pending, *f, maxPending)
		}
		if f.Accepted && f.Severity == Blocker {
			l.open = appendBounded(l.open, blocker{Finding: *f}, maxOpen)
		}
	}

	l.capped = len(findings) < need
	switch {
	case readable >= need:
		l.failure = ""
		l.succeeded = true
	case failure != "" && len(findings) > 1:
		l.failure = fmt.Sprintf("%d of %d reviews ended, and %d must: %s", readable, len(findings), need, failure)
	case failure != "":
		l.failure = failure
	}

	// A review that failed might have been a blocker, so it counts as one here.
	couldAgreeOnBlocker := len(findings)-clean >= need
	if readable < need || couldAgreeOnBlocker || len(l.open) == 0 {
		return
	}

	// A turn that the agent took before it heard of a blocker cannot have corrected it.
	l.open = slices.DeleteFunc(l.open, func(b blocker) bool { return b.seenFrom > 0 && turn >= b.seenFrom })
	l.memory.forgetBlockers(l.open)
}
