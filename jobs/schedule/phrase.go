package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const maxInterval = 3650 * 24 * time.Hour

var (
	durationPart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d+(?:\.\d+)?)? ?([a-z]+)(?:,? and |,? )?`)
	})
	clockTime = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d\d?)(?:[:.](\d\d)(?::(\d\d))?)?(am|pm)?$`)
	})
)

// duration reads "90m", "1h30m", "2 hours" or "hour". A length beyond
// maxInterval comes back as just above it.
func duration(text string) (time.Duration, bool) {
	// "every day" and "every week" start at the zone's midnight, as phrases do.
	if text == "" || text == "day" || text == "week" || strings.Contains(text, "*") {
		return 0, false
	}

	var total float64
	for rest := text; rest != ""; {
		m := durationPart().FindStringSubmatch(rest)
		if m == nil || m[1] == "" && m[0] != text {
			return 0, false
		}

		count := 1.0
		if m[1] != "" {
			count, _ = strconv.ParseFloat(m[1], 64) // digits; too many give +Inf, which is capped below
		}
		unit := unitOf(m[2])
		if unit == 0 {
			return 0, false
		}
		total += count * float64(unit)
		rest = rest[len(m[0]):]
	}
	return time.Duration(min(total, float64(maxInterval+time.Hour))).Round(time.Millisecond), true
}

func unitOf(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

func looksLikeDate(text string) bool {
	if len(text) < 6 || text[4] != '-' {
		return false
	}
	_, ok := number(text[:4])
	return ok
}

// parseOnce reads an ISO date or time. Without an offset it is a wall time in zone.
func parseOnce(text string, zone *time.Location) (time.Time, error) {
	text = strings.ToUpper(strings.Replace(text, " at ", " ", 1))
	text = strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02"} {
		if t, err := time.Parse(layout, text); err == nil {
			return instant(t.Unix(), zone), nil
		}
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+offset, text); err == nil {
				return t.Truncate(time.Second).In(zone), nil
			}
		}
	}
	return time.Time{}, errors.New(`there is no such date or time; write it as "2030-01-31T09:00", with an offset such as +01:00 if you like`)
}

// named returns the expression for "@daily" and its kin, which need no @.
func named(text string) string {
	switch strings.TrimPrefix(text, "@") {
	case "yearly", "annually", "every year":
		return "0 0 1 1 *"
	case "monthly", "every month":
		return "0 0 1 * *"
	case "weekly", "every week":
		return "0 0 * * 0"
	case "daily", "midnight", "every day":
		return "0 0 * * *"
	case "hourly":
		return "0 * * * *"
	}
	return ""
}

// phrase gathers the words of "weekdays at 8:30am", in any order.
type phrase struct {
	times    []string // "second minute hour"
	weekdays []string
	ordinals []string // "1" or "l"
	monthly  bool
	everyDay bool
}

// parsePhrase turns English into cron expressions, one for each time of day.
func parsePhrase(text string) ([]string, error) {
	if expr := named(text); expr != "" {
		return []string{expr}, nil
	}
	switch {
	case text == "@reboot":
		return nil, errors.New(`a job does not run at start-up; give it a time, or leave the schedule out and use "nightjar run"`)
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New(`it needs a length with a unit, as in "@every 90m"`)
	case text[0] == '@':
		return nil, errors.New("unknown name; use @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually")
	}

	// Bring the spellings of times and ranges to one word each.
	text = strings.NewReplacer(",", " ", "&", " ", "a.m.", "am", "p.m.", "pm", " a.m.", "am", " p.m.", "pm", " am", "am", " pm", "pm",
		" to ", "-", " through ", "-", " - ", "-", "–", "-", "every 1d ", "daily ", "every 1 day ", "daily ").Replace(text)

	var p phrase
	words := strings.Fields(text)
	for i, word := range words {
		_, isNumber := number(word)
		afterEvery := i > 0 && words[i-1] == "every"
		beforeUnit := i+1 < len(words) && unitOf(words[i+1]) != 0
		if isNumber && (afterEvery || beforeUnit) {
			return nil, errors.New(`an interval is a length alone ("every 90m"), and a phrase is days and a time ("weekdays at 8:30am"); for both, write cron fields ("*/15 9-17 * * mon-fri")`)
		}
		if err := p.add(word); err != nil {
			return nil, err
		}
	}

	date, err := p.date()
	if err != nil {
		return nil, err
	}
	if len(p.times) == 0 {
		return nil, errors.New(`it has no time of day; add one, as in "weekdays at 8:30am"`)
	}
	for i := range p.times {
		p.times[i] += " " + date
	}
	return p.times, nil
}

func (p *phrase) add(word string) error {
	switch word {
	case "every", "each", "at", "on", "and", "the", "of", "o'clock", "weekly", "week":
	case "day", "days", "daily", "everyday":
		p.everyDay = true
	case "month", "monthly":
		p.monthly = true
	case "weekday", "weekdays", "workday", "workdays":
		p.weekdays = append(p.weekdays, "1-5")
	case "weekend", "weekends":
		p.weekdays = append(p.weekdays, "0,6")
	case "noon", "midday":
		p.times = append(p.times, "0 0 12")
	case "midnight":
		p.times = append(p.times, "0 0 0")
	default:
		if m := clockTime().FindStringSubmatch(word); m != nil {
			return p.addTime(m)
		}
		if n, ok := ordinalOf(word); ok {
			p.ordinals = append(p.ordinals, n)
			return nil
		}
		return p.addWeekdays(word)
	}
	return nil
}

// addWeekdays reads "tue" or "mon-fri".
func (p *phrase) addWeekdays(word string) error {
	from, to, ranged := strings.Cut(word, "-")
	if !ranged {
		to = from
	}
	first, last := weekdayOf(from), weekdayOf(to)
	if first < 0 || last < 0 {
		return fmt.Errorf("%q is not a day or a time; %s", word, examples)
	}

	for d := first; d != last; d = (d + 1) % 7 {
		p.weekdays = append(p.weekdays, strconv.Itoa(d))
	}
	p.weekdays = append(p.weekdays, strconv.Itoa(last))
	return nil
}

// addTime takes a match of clockTime.
func (p *phrase) addTime(m []string) error {
	hour, _ := number(m[1])
	minute, _ := number(m[2])
	second, _ := number(m[3])
	half := m[4] // "am", "pm" or none
	if hour > 23 || minute > 59 || second > 59 || half != "" && (hour < 1 || hour > 12) {
		return fmt.Errorf("there is no time of day %q; write it as 8:30am or 14:00", m[0])
	}

	if half != "" {
		hour %= 12
	}
	if half == "pm" {
		hour += 12
	}
	p.times = append(p.times, fmt.Sprint(second, minute, hour))
	return nil
}

// date returns the phrase's last three cron fields.
func (p *phrase) date() (string, error) {
	weekdays := strings.Join(p.weekdays, ",")
	hasOrdinals := len(p.ordinals) > 0

	switch {
	case !hasOrdinals && !p.monthly && weekdays != "":
		return "* * " + weekdays, nil
	case !hasOrdinals && !p.monthly && p.everyDay:
		return "* * *", nil
	case !hasOrdinals && p.monthly && weekdays == "":
		return "1 * *", nil
	case hasOrdinals && p.monthly && weekdays == "":
		return strings.Join(p.ordinals, ",") + " * *", nil
	case slices.Equal(p.ordinals, []string{"l"}) && p.monthly && weekdays == "1-5":
		return "lw * *", nil
	case hasOrdinals && p.monthly && len(weekdays) == 1:
		terms := weekdays + "#" + strings.Join(p.ordinals, ","+weekdays+"#")
		return "* * " + strings.ReplaceAll(terms, "#l", "l"), nil
	}
	return "", errors.New(`it does not say on which days; write "daily at 9am", "mon and thu at 9am" or "first monday of the month at 9am"`)
}

var ordinalNames = []string{"last", "first", "second", "third", "fourth", "fifth"}

// ordinalOf reads "second" or "2nd" as "2", and "last" as "l".
func ordinalOf(word string) (string, bool) {
	if i := slices.Index(ordinalNames, word); i >= 0 {
		return "l12345"[i : i+1], true
	}
	for _, suffix := range []string{"st", "nd", "rd", "th"} {
		if digits, found := strings.CutSuffix(word, suffix); found {
			_, isNumber := number(digits)
			return digits, isNumber
		}
	}
	return "", false
}

// weekdayOf reads "tue", "tues", "tuesday" or "tuesdays". It is -1 for any other word.
func weekdayOf(word string) int {
	word = strings.TrimSuffix(word, "s")
	return slices.IndexFunc(weekdayNames, func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) })
}
