package hermes

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/schedule"
)

// jobSchedule returns a schedule that fires when Hermes's did, or none.
func (p *Plan) jobSchedule(subject, zoneName string, stored any) string {
	old := asTable(stored)
	ours := text(stored)
	switch text(old["kind"]) {
	case "cron":
		ours = cronFields(text(old["expr"]))
	case "interval":
		ours = fmt.Sprintf("every %dm", old.number("minutes"))
		p.note(Differs, subject, "%s fires on a fixed grid, not counted from the last run; see `nightjar next`", ours)
	case "once":
		ours = text(old["run_at"])
		if at, err := time.Parse(time.RFC3339, ours); err == nil {
			ours = at.Format(time.RFC3339) // whole seconds
		}
	default:
		if old != nil {
			ours = cmp.Or(text(old["display"]), text(old["kind"]))
		}
	}

	zone, _ := schedule.LoadZone(zoneName) // checked by the caller
	times, err := schedule.Parse(ours, zone)
	if err != nil {
		p.note(LeftOut, subject, "its schedule %q, so it runs only on demand: %v", ours, err)
		return ""
	}
	if times.Once() && times.Next(time.Now()).IsZero() {
		p.note(Differs, subject, "its one time, %s, has passed; give it another, or use `nightjar run`", ours)
	}
	return ours
}

// cronFields turns croniter's dialect into Debian's.
func cronFields(expr string) string {
	f := strings.Fields(expr)
	if len(f) == 7 && f[6] == "*" { // every year
		f = f[:6]
	}
	if len(f) != 5 && len(f) != 6 {
		return expr
	}

	// croniter takes a date that matches either day field, even one such as */2.
	if day, weekday := f[2], f[4]; day != "*" && weekday != "*" && day != "?" && weekday != "?" {
		f[2] = strings.Replace(day, "*", "1-31", 1)
		f[4] = strings.Replace(weekday, "*", "0-6", 1)
	}
	if len(f) == 6 { // its seconds come last
		f = append(f[5:], f[:5]...)
	}
	return strings.Join(f, " ")
}
