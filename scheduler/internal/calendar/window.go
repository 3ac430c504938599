package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const day = 24 * time.Hour

// span is a stretch of the week by the wall clock, counted from Sunday at 00:00. It
// may reach past the week's end.
type span struct{ from, to time.Duration }

// window is a channel's office hours.
type window []span

// open returns the first time from at on whose wall clock lies inside the window.
func (w window) open(at time.Time, zone *time.Location) time.Time {
	for {
		local := at.In(zone)
		opens := at.Add(w.wait(local))

		// The wait is only right while the zone's offset stays the same.
		_, offsetEnds := local.ZoneBounds()
		if offsetEnds.IsZero() || opens.Before(offsetEnds) || !offsetEnds.After(at) {
			return opens
		}
		at = offsetEnds
	}
}

// wait is how far the wall clock must move on until the window is open.
func (w window) wait(local time.Time) time.Duration {
	const week = 7 * day
	hour, minute, second := local.Clock()
	now := time.Duration(local.Weekday())*day + time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(local.Nanosecond())

	shortest := week
	for _, s := range w {
		sinceOpening := (now - s.from + week) % week
		if sinceOpening < s.to-s.from {
			return 0
		}
		shortest = min(shortest, week-sinceOpening)
	}
	return shortest
}

const (
	clockPattern = `(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)?\s*(am|pm)?`
	dashPattern  = `\s*(?:-|–|—|\bto\b)\s*`
)

var (
	hoursPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + clockPattern + dashPattern + clockPattern) })
	daysPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([a-z]+)(?:` + dashPattern + `([a-z]+))?`) })
)

// clause is some days with their hours. With no days it is for all, and with no hours all day.
type clause struct {
	days  []time.Weekday
	hours []span // from midnight
}

// parseWindow reads a text such as "mon-thu 09:00-12:00, 13:00-17:00; fri 09:00-12:00".
func parseWindow(text string) (window, error) {
	clauses := []clause{{}}
	const separators = " \t\u00a0,;&"
	for rest := strings.ToLower(strings.Trim(text, separators)); rest != ""; rest = strings.TrimLeft(rest, separators) {
		last := &clauses[len(clauses)-1]

		if match := hoursPattern().FindStringSubmatch(rest); match != nil {
			hours, err := parseHours(match[1:5], match[5:9])
			if err != nil {
				return nil, fmt.Errorf("%s %w", strings.TrimSpace(match[0]), err)
			}
			last.hours = append(last.hours, hours)
			rest = rest[len(match[0]):]
			continue
		}

		match := daysPattern().FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%q is no day and no range of hours", rest)
		}
		days, err := parseDays(match[1], match[2])
		if err != nil {
			return nil, err
		}
		if len(last.days) > 0 && len(last.hours) > 0 && strings.ContainsAny(rest, "0123456789") {
			clauses = append(clauses, clause{days: days})
		} else if len(last.days) > 0 && len(last.hours) > 0 && len(days) > 0 && !hoursFirst(text) {
			return nil, fmt.Errorf("%q has no hours", rest)
		} else {
			last.days = append(last.days, days...)
		}
		rest = rest[len(match[0]):]
	}

	if len(clauses) > 1 && hoursFirst(text) {
		return nil, errors.New("it is not clear which hours belong to which days")
	}
	return spansOf(clauses)
}

func hoursFirst(text string) bool {
	return hoursPattern().MatchString(strings.ToLower(strings.TrimSpace(text)))
}

func spansOf(clauses []clause) (window, error) {
	var w window
	for _, c := range clauses {
		if len(c.days)+len(c.hours) == 0 {
			return nil, errors.New("it names no day and no hour")
		}
		if len(c.days) == 0 {
			c.days = dayRange(time.Sunday, time.Saturday)
		}
		if len(c.hours) == 0 {
			c.hours = []span{{0, day}}
		}

		for _, weekday := range c.days {
			midnight := time.Duration(weekday) * day
			for _, hours := range c.hours {
				w = append(w, span{midnight + hours.from, midnight + hours.to})
			}
		}
	}
	return w, nil
}

// parseHours takes each end as clockPattern captures it.
func parseHours(start, end []string) (span, error) {
	from, fromOK := parseClock(start)
	to, toOK := parseClock(end)
	switch {
	case !fromOK || !toOK || from == day:
		return span{}, errors.New("has a time that no day has")
	case from == to:
		return span{}, errors.New("ends when it begins")
	case start[3] == "" && end[3] == "pm" && from < 12*time.Hour && from+12*time.Hour < to:
		return span{}, errors.New("may begin in the morning or in the afternoon")
	case to < from && from <= 12*time.Hour && start[3]+end[3] == "" && len(end[0]) == 1:
		return span{}, errors.New("may end in the afternoon or on the next morning")
	case to < from:
		to += day
	}
	return span{from, to}, nil
}

// parseClock takes the hour, minute, second, and am or pm.
func parseClock(parts []string) (time.Duration, bool) {
	hour, _ := strconv.Atoi(parts[0]) // each is digits, or empty for zero
	minute, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[2])
	if parts[3] != "" && (hour < 1 || hour > 12) {
		return 0, false
	}
	switch parts[3] {
	case "am":
		hour %= 12
	case "pm":
		hour = hour%12 + 12
	}

	clock := time.Duration(hour*3600+minute*60+second) * time.Second
	return clock, minute < 60 && second < 60 && clock <= day
}

// parseDays reads one word, or the two ends of a range.
func parseDays(first, last string) ([]time.Weekday, error) {
	switch first + last {
	case "and", "on", "from":
		return nil, nil
	case "daily":
		return dayRange(time.Sunday, time.Saturday), nil
	case "weekday", "weekdays":
		return dayRange(time.Monday, time.Friday), nil
	case "weekend", "weekends":
		return dayRange(time.Saturday, time.Sunday), nil
	}
	if last == "" {
		last = first
	}

	from, fromErr := parseDay(first)
	to, toErr := parseDay(last)
	if fromErr != nil {
		return nil, fromErr
	}
	return dayRange(from, to), toErr
}

func parseDay(word string) (time.Weekday, error) {
	for weekday := range time.Weekday(7) {
		if len(word) >= 2 && strings.HasPrefix(strings.ToLower(weekday.String())+"s", word) {
			return weekday, nil
		}
	}
	return 0, fmt.Errorf("%q is no day of the week", word)
}

func dayRange(from, to time.Weekday) []time.Weekday {
	days := []time.Weekday{from}
	for from != to {
		from = (from + 1) % 7
		days = append(days, from)
	}
	return days
}
