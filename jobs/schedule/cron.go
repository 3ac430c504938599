package schedule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// starBit in a robfig day field makes the two day fields both have to match.
const starBit = 1 << 63

// rule is one cron expression.
type rule struct {
	spec  cron.SpecSchedule // matches wall times, given as UTC
	fixed bool              // no time field starts with *: daylight saving moves it instead of skipping or repeating it

	days, weekdays uint64 // bit sets; Sunday is 0
	bothDays       bool   // a day field starts with *, so a date must match both
	monthEnd
}

// monthEnd holds the terms that robfig lacks: those that count within a month.
type monthEnd struct {
	lastDay, lastWorkday bool     // L, LW
	nth                  [7]uint8 // by weekday: bit n for "#n", bit 0 for "L"
}

// field is one of a cron expression's six.
type field struct {
	name     string
	min, max int
	names    []string // of the values from min up
}

var (
	monthNames   = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
	weekdayNames = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}

	secondField  = field{"second", 0, 59, nil}
	minuteField  = field{"minute", 0, 59, nil}
	hourField    = field{"hour", 0, 23, nil}
	dayField     = field{"day of month", 1, 31, nil}
	monthField   = field{"month", 1, 12, monthNames}
	weekdayField = field{"day of week", 0, 7, weekdayNames}
)

// everyWeekday is the bit set of Sunday to Saturday.
const everyWeekday = 0x7f

// parseRule reads five or six fields in lower case.
func parseRule(expression string) (*rule, error) {
	texts := strings.Fields(expression)
	if len(texts) == 5 {
		texts = slices.Insert(texts, 0, "0")
	}
	if len(texts) != 6 {
		return nil, fmt.Errorf(`it has %d fields; write five (minute, hour, day of month, month, day of week) as in "30 2 * * *", or six with seconds first`, len(texts))
	}

	const second, minute, hour, date, weekday = 0, 1, 2, 3, 5
	for _, i := range []int{date, weekday} {
		if texts[i] == "?" {
			texts[i] = "*"
		}
	}
	starred := func(i int) bool { return strings.HasPrefix(texts[i], "*") }
	r := &rule{
		fixed:    !starred(second) && !starred(minute) && !starred(hour),
		bothDays: starred(date) || starred(weekday),
	}

	sets := []*uint64{&r.spec.Second, &r.spec.Minute, &r.spec.Hour, &r.days, &r.spec.Month, &r.weekdays}
	for i, kind := range []*field{&secondField, &minuteField, &hourField, &dayField, &monthField, &weekdayField} {
		for term := range strings.SplitSeq(texts[i], ",") {
			set, err := r.term(kind, term)
			if err != nil {
				return nil, fmt.Errorf("%s %q: %w", kind.name, texts[i], err)
			}
			*sets[i] |= set
		}
	}
	r.weekdays = (r.weekdays | r.weekdays>>7) & everyWeekday // 7 is Sunday too

	r.spec.Location = time.UTC
	r.spec.Dom = r.days
	r.spec.Dow = r.weekdays
	if r.monthEnd != (monthEnd{}) {
		// Every day matches here, and onDay decides.
		r.spec.Dom = math.MaxUint64
		r.spec.Dow = math.MaxUint64
	} else if r.bothDays {
		r.spec.Dom |= starBit
	}
	return r, nil
}

// term reads one member of a field's list. It notes L, LW and # in the rule,
// and returns any other as a bit set.
func (r *rule) term(f *field, term string) (uint64, error) {
	switch {
	case f == &dayField && term == "l":
		r.lastDay = true
	case f == &dayField && term == "lw":
		r.lastWorkday = true
	case f == &weekdayField && strings.Contains(term, "#"):
		name, count, _ := strings.Cut(term, "#")
		day, err := f.value(name)
		if err != nil {
			return 0, err
		}
		n, ok := number(count)
		if !ok || n < 1 || n > 5 {
			return 0, errors.New("# takes a count from 1 to 5, as in 1#2 for the second Monday")
		}
		r.nth[day%7] |= 1 << n
	case f == &weekdayField && strings.HasSuffix(term, "l"):
		day, ok := number(term[:len(term)-1])
		if !ok || day > 7 {
			return 0, errors.New("write one number from 0 to 7 before L, as in 5L for the last Friday")
		}
		r.nth[day%7] |= 1
	default:
		return f.set(term)
	}
	return 0, nil
}

// set reads a value, range or step. robfig expands it, but takes forms that
// cron refuses (*-5, +1) and refuses weekday 7. So the bounds are checked here,
// and it gets plain numbers in its widest field.
func (f *field) set(term string) (uint64, error) {
	span, step, stepped := strings.Cut(term, "/")
	low, high, err := f.bounds(span, stepped)
	if err != nil {
		return 0, err
	}

	plain := strconv.Itoa(low) + "-" + strconv.Itoa(high)
	if stepped {
		if n, ok := number(step); !ok || n == 0 {
			return 0, errors.New("a step is a number above 0, as in */5")
		}
		plain += "/" + step
	}

	parsed, err := cron.NewParser(cron.Minute).Parse(plain)
	if err != nil {
		return 0, err
	}
	return parsed.(*cron.SpecSchedule).Minute, nil
}

// bounds reads "*", "5" or "1-5". Before a step, a single value runs to the field's end.
func (f *field) bounds(span string, stepped bool) (low, high int, err error) {
	if span == "*" {
		return f.min, f.max, nil
	}

	from, to, ranged := strings.Cut(span, "-")
	low, err = f.value(from)
	switch {
	case err != nil:
		return 0, 0, err
	case !ranged && stepped:
		return low, f.max, nil
	case !ranged:
		return low, low, nil
	}

	high, err = f.value(to)
	if err != nil {
		return 0, 0, err
	}
	if f == &weekdayField && low > 0 && strings.HasPrefix(to, "sun") {
		high = 7
	}
	if low > high {
		return 0, 0, fmt.Errorf("the range runs backwards; to wrap around, write %d-%d,%d-%d", low, f.max, f.min, high)
	}
	return low, high, nil
}

// value reads a number or a name.
func (f *field) value(text string) (int, error) {
	if n, ok := number(text); ok && n >= f.min && n <= f.max {
		return n, nil
	}
	for i, name := range f.names {
		if text == name || text == name[:3] {
			return f.min + i, nil
		}
	}

	repair := fmt.Sprintf("use %d to %d", f.min, f.max)
	if f.names != nil {
		repair += fmt.Sprintf(", or %.3s to %.3s", f.names[0], f.names[len(f.names)-1])
	}
	if text == "" {
		return 0, errors.New("a value is missing; " + repair)
	}
	return 0, fmt.Errorf("there is no %s %q; %s", f.name, text, repair)
}

// number reads plain digits, with no sign.
func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

// key is stored in ledgers, so its form must not change.
func (r *rule) key() string {
	return fmt.Sprintf("%x.%x.%x.%x.%x.%x.%t.%t.%t.%t.%x", r.spec.Second, r.spec.Minute, r.spec.Hour, r.days,
		r.spec.Month, r.weekdays, r.fixed, r.bothDays, r.lastDay, r.lastWorkday, r.nth)
}
