package schedule

import "time"

const (
	day = 24 * 60 * 60 // seconds

	// horizon bounds a search. The rarest date, 29 February on a given weekday,
	// can be 40 years away.
	horizon = 41 * 366 * day
)

// next finds the rule's first time after the given one. robfig/cron skips and
// repeats times when clocks change. So it is given only wall times (what a clock
// on the wall shows, written as if it were UTC), and this function walks the
// zone's spans of constant offset.
func (r *rule) next(after time.Time, zone *time.Location) time.Time {
	from := after.Unix() + 1
	limit := from + horizon
	for from < limit {
		start, end, offset := spanAt(from, zone)
		wallFrom := from + offset

		if r.fixed {
			// Go on from where the old clock stopped. After a step back this passes
			// over the repeated times; at a step forward it takes in the gap.
			stopped := start + offsetAt(start-1, zone)
			if stopped > wallFrom || from == start {
				wallFrom = stopped
			}
		}

		wall, ok := r.nextWall(wallFrom, limit)
		if !ok {
			break
		}
		if at := max(wall-offset, from); at < end {
			return time.Unix(at, 0).In(zone)
		}
		from = end
	}
	return time.Time{}
}

// spanAt returns the stretch of constant offset that holds t, in Unix seconds.
func spanAt(t int64, zone *time.Location) (start, end, offset int64) {
	first, last := time.Unix(t, 0).In(zone).ZoneBounds()
	start, end = first.Unix(), last.Unix()
	if last.IsZero() {
		end = t + horizon
	} else if end <= t {
		// Past a zone's listed changes, Go ends each year after 365 days.
		end = t - t%day + day
	}
	return min(start, t), end, offsetAt(t, zone)
}

func offsetAt(t int64, zone *time.Location) int64 {
	_, offset := time.Unix(t, 0).In(zone).Zone()
	return int64(offset)
}

// nextWall returns the first matching wall time at or after from.
func (r *rule) nextWall(from, limit int64) (int64, bool) {
	for from < limit {
		t := r.spec.Next(time.Unix(from-1, 0).UTC())
		switch {
		case t.IsZero(): // robfig looks five years ahead
			from += 5 * 365 * day
		case r.onDay(t):
			return t.Unix(), true
		default:
			from = t.Truncate(24*time.Hour).Unix() + day
		}
	}
	return 0, false
}

// onDay checks the terms that robfig/cron lacks: L, LW and #.
func (r *rule) onDay(t time.Time) bool {
	if r.monthEnd == (monthEnd{}) {
		return true // robfig has matched the day
	}

	date, weekday := t.Day(), t.Weekday()
	daysLeft := time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day() - date
	isWorkday := weekday != time.Saturday && weekday != time.Sunday
	isLastWorkday := weekday == time.Friday && daysLeft <= 2 || isWorkday && daysLeft == 0
	byDate := hasBit(r.days, date) || r.lastDay && daysLeft == 0 || r.lastWorkday && isLastWorkday

	nth := uint64(r.nth[weekday])
	weekOfMonth := (date + 6) / 7
	byWeekday := hasBit(r.weekdays, int(weekday)) || hasBit(nth, weekOfMonth) || hasBit(nth, 0) && daysLeft < 7

	if r.bothDays {
		return byDate && byWeekday
	}
	return byDate || byWeekday
}

// instant places a wall time in a zone as a fixed time is placed: at the end of
// a gap, and in the first of two repeats.
func instant(wall int64, zone *time.Location) time.Time {
	for from := wall - 2*day; ; {
		_, end, offset := spanAt(from, zone)
		if at := max(wall-offset, from); at < end {
			return time.Unix(at, 0).In(zone)
		}
		from = end
	}
}

func hasBit(set uint64, n int) bool { return set>>n&1 != 0 }
