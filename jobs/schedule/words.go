package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Words says the schedule in plain English, without its zone: "at 08:30 on
// weekdays". It describes what fires, which is not always what the writer
// hoped: "*/90 * * * *" is "every hour".
func (s *Schedule) Words() string {
	switch {
	case s.every > 0:
		return "every " + lengthWords(s.every)
	case s.Once():
		return "once, on " + s.once.Format("2 January 2006") + " at " + clock(s.once.Clock())
	}

	var times []string
	for _, r := range s.rules {
		times = append(times, r.timeWords())
	}

	words := list(times)
	days := s.rules[0].dayWords() // the rules of a phrase differ only in their time
	if days == "" && strings.HasPrefix(words, "at ") {
		days = " every day"
	}
	return words + days
}

func lengthWords(d time.Duration) string {
	for _, unit := range []string{"day", "hour", "minute"} {
		if d%unitOf(unit) == 0 {
			return count(int(d/unitOf(unit)), unit)
		}
	}
	return count(int(d/time.Second), "second")
}

// count leaves out a 1, as in "every hour".
func count(n int, unit string) string {
	if n == 1 {
		return unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}

func clock(hour, minute, second int) string {
	if second != 0 {
		return fmt.Sprintf("%02d:%02d:%02d", hour, minute, second)
	}
	return fmt.Sprintf("%02d:%02d", hour, minute)
}

func (r *rule) timeWords() string {
	seconds := members(r.spec.Second)
	minutes := members(r.spec.Minute)
	hours := members(r.spec.Hour)

	// A few times are clearest when they are listed.
	if len(seconds)*len(minutes)*len(hours) <= 4 {
		var times []string
		for _, h := range hours {
			for _, m := range minutes {
				for _, s := range seconds {
					times = append(times, clock(h, m, s))
				}
			}
		}
		return "at " + list(times)
	}

	var parts []string
	onTheMinute := r.spec.Second == 1
	if step := evenStep(seconds, 60); step > 0 {
		parts = append(parts, "every "+count(step, "second"))
	} else if !onTheMinute {
		parts = append(parts, "second "+ranges(seconds, strconv.Itoa))
	}

	hourStep := evenStep(hours, 24)
	step := evenStep(minutes, 60)
	switch {
	case step == 1 && evenStep(seconds, 60) > 0: // "every 5 seconds" says it all
	case step > 0:
		parts = append(parts, "every "+count(step, "minute"))
	case onTheMinute && r.spec.Minute == 1:
		parts = append(parts, "every "+count(max(hourStep, 1), "hour"))
		hourStep = min(hourStep, 1)
	default:
		parts = append(parts, "minute "+ranges(minutes, strconv.Itoa)+" of every "+count(max(hourStep, 1), "hour"))
		hourStep = min(hourStep, 1)
	}

	words := strings.Join(parts, " of ")
	if hourStep == 1 {
		return words // the hours need no more words
	}
	if first, last := hours[0], hours[len(hours)-1]; last-first == len(hours)-1 {
		return words + " from " + clock(first, minutes[0], seconds[0]) + " to " + clock(last, minutes[len(minutes)-1], seconds[len(seconds)-1])
	}
	return words + " in hours " + ranges(hours, strconv.Itoa)
}

// dayWords is empty for every day, and otherwise starts with a space.
func (r *rule) dayWords() string {
	var dates, weekdays []string
	days := members(r.days)
	if len(days) > 0 {
		dates = append(dates, "day "+ranges(days, strconv.Itoa))
	}
	if r.lastDay {
		dates = append(dates, "the last day")
	}
	if r.lastWorkday {
		dates = append(dates, "the last weekday")
	}

	switch r.weekdays {
	case 0:
	case 0b0111110: // Monday to Friday
		weekdays = append(weekdays, "weekdays")
	default:
		weekdays = append(weekdays, ranges(members(r.weekdays), func(d int) string { return time.Weekday(d).String() + "s" }))
	}
	for d, set := range r.nth {
		for _, n := range members(uint64(set)) {
			weekdays = append(weekdays, fmt.Sprintf("the %s %s of the month", ordinalNames[n], time.Weekday(d)))
		}
	}

	var words string
	byDate := " on " + list(dates) + " of the month"
	byWeekday := " on " + list(weekdays)
	anyDate := len(days) == 31
	anyWeekday := r.weekdays == everyWeekday
	switch {
	case anyDate && anyWeekday, !r.bothDays && (anyDate || anyWeekday): // every day
	case anyDate:
		words = byWeekday
	case anyWeekday:
		words = byDate
	case r.bothDays:
		words = byDate + ", but only" + byWeekday
	default:
		words = byDate + ", and also" + byWeekday
	}

	if months := members(r.spec.Month); len(months) < 12 {
		words += " in " + ranges(months, func(m int) string { return time.Month(m).String() })
	}
	return words
}

// members lists the values in a bit set.
func members(set uint64) []int {
	var values []int
	for i := range 60 {
		if hasBit(set, i) {
			values = append(values, i)
		}
	}
	return values
}

// evenStep returns the step of values that divide a cycle evenly from 0, or else 0.
func evenStep(values []int, cycle int) int {
	if len(values) < 2 || cycle%len(values) != 0 {
		return 0
	}
	step := cycle / len(values)
	for i, v := range values {
		if v != i*step {
			return 0
		}
	}
	return step
}

// ranges lists values, with three or more in a row as "1 to 5".
func ranges(values []int, name func(int) string) string {
	var parts []string
	for i := 0; i < len(values); i++ {
		end := i
		for end+1 < len(values) && values[end+1] == values[end]+1 {
			end++
		}
		part := name(values[i])
		if end-i >= 2 {
			part += " to " + name(values[end])
			i = end
		}
		parts = append(parts, part)
	}
	return list(parts)
}

// list writes "a, b and c".
func list(parts []string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}
