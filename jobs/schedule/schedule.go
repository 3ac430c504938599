// Package schedule says when a job is due. It reads cron expressions by
// Debian's rules, intervals, English phrases and single times, and finds their
// coming times in a zone, across daylight saving. See docs/schedules.md.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const examples = `write five cron fields ("30 2 * * *"), "every 90m", "weekdays at 8:30am", "@daily" or a time ("2030-01-31T09:00")`

// Schedule is a parsed schedule. It never changes, so goroutines may share it.
type Schedule struct {
	zone *time.Location

	// Exactly one of these is set.
	rules []*rule // a phrase has one for each time of day
	every time.Duration
	once  time.Time
}

// Parse reads a schedule in zone, or in the system's if zone is nil. A
// CRON_TZ= or TZ= prefix wins over both. An expression that can never fire is
// an error. A single time in the past is not, since a job's file outlives its
// one run: Once and Next tell that case.
func Parse(text string, zone *time.Location) (*Schedule, error) {
	s := &Schedule{zone: zone}
	if err := s.parse(strings.Fields(text)); err != nil {
		return nil, fmt.Errorf("schedule %q: %w", text, err)
	}
	return s, nil
}

func (s *Schedule) parse(words []string) error {
	if s.zone == nil {
		s.zone = systemZone()
	}
	words, err := s.takeZonePrefix(words)
	if err != nil {
		return err
	}
	if len(words) == 0 {
		return errors.New("it gives no time; " + examples)
	}

	text := strings.ToLower(strings.Join(words, " "))
	date := cutWord(text, "once at", "once on", "once", "at", "on")
	interval, isInterval := duration(cutWord(text, "every", "@every", "each"))
	switch {
	case looksLikeDate(date):
		s.once, err = parseOnce(date, s.zone)
		return err
	case isInterval:
		return s.setInterval(interval)
	case strings.HasPrefix(text, "in "):
		return s.refuseDelay(strings.TrimPrefix(text, "in "))
	case looksLikeCron(words):
		return s.setRules([]string{text})
	}

	expressions, err := parsePhrase(text)
	if err != nil {
		return err
	}
	return s.setRules(expressions)
}

// takeZonePrefix applies a leading CRON_TZ= or TZ=, and returns the other words.
func (s *Schedule) takeZonePrefix(words []string) (rest []string, err error) {
	if len(words) == 0 {
		return nil, nil
	}
	key, name, found := strings.Cut(words[0], "=")
	if !found || !strings.EqualFold(key, "CRON_TZ") && !strings.EqualFold(key, "TZ") {
		return words, nil
	}

	name = strings.Trim(name, `"'`)
	if name == "" {
		return nil, fmt.Errorf("no zone follows %s=; write one, as in CRON_TZ=Europe/Berlin", key)
	}
	s.zone, err = LoadZone(name)
	return words[1:], err
}

func (s *Schedule) setInterval(interval time.Duration) error {
	if interval < time.Second || interval%time.Second != 0 || interval > maxInterval {
		return errors.New(`an interval is a whole number of seconds from 1s to 3650d, such as "every 90m"`)
	}
	s.every = interval
	return nil
}

// refuseDelay answers "in 2 hours" with the time that the writer meant.
func (s *Schedule) refuseDelay(length string) error {
	delay, ok := duration(length)
	if !ok || delay > maxInterval {
		delay = time.Hour
	}
	return fmt.Errorf("a delay would start again at each restart; write the time itself, such as %q",
		time.Now().Add(delay).In(s.zone).Format("2006-01-02T15:04:05"))
}

func (s *Schedule) setRules(expressions []string) error {
	for _, expression := range expressions {
		r, err := parseRule(expression)
		if err != nil {
			return err
		}
		s.rules = append(s.rules, r)
	}

	if s.Next(time.Now()).IsZero() {
		return errors.New("it can never fire, since no date has that day, month and time; correct the day or month, or write L for a month's last day")
	}
	return nil
}

// cutWord removes the first of the leading words that text starts with.
func cutWord(text string, leading ...string) string {
	for _, word := range leading {
		if rest, ok := strings.CutPrefix(text, word+" "); ok {
			return rest
		}
	}
	return text
}

// looksLikeCron tells fields, even wrong ones, from a phrase, so that the error
// speaks of what the writer meant.
func looksLikeCron(words []string) bool {
	numeric := 0
	for _, word := range words {
		if strings.ContainsAny(word, "*?") {
			return true
		}
		if strings.Trim(word, "0123456789,-/") == "" {
			numeric++
		}
	}

	// Cron starts with a minute and an hour.
	if len(words) < 2 || strings.Trim(words[0]+words[1], "0123456789,-/") != "" {
		return false
	}
	return len(words) >= 5 || numeric == len(words)
}

// Next returns the first time strictly after the given one, in whole seconds
// and in the schedule's zone. It is zero when none is left.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.every > 0 {
		// Intervals count from 1970, so that a restart does not move them.
		step := int64(s.every / time.Second)
		now := after.Unix()
		past := (now%step + step) % step // never negative
		return time.Unix(now-past+step, 0).In(s.zone)
	}
	if s.Once() && s.once.After(after) {
		return s.once
	}

	var first time.Time
	for _, r := range s.rules {
		if t := r.next(after, s.zone); !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Key identifies the schedule and its zone. It is the same across restarts and
// for spellings that mean the same, such as "@daily" and "0 0 * * *".
func (s *Schedule) Key() string {
	key := s.zone.String()
	switch {
	case s.every > 0:
		return key + " every " + s.every.String()
	case s.Once():
		return key + " once " + s.once.UTC().Format(time.RFC3339)
	}
	for _, r := range s.rules {
		key += " " + r.key()
	}
	return key
}

// Zone returns the zone that the schedule is read in.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Once reports whether the schedule is a single time.
func (s *Schedule) Once() bool { return s.every == 0 && len(s.rules) == 0 }
