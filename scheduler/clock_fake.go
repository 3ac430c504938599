//go:build fakeclock

package scheduler

import (
	"os"
	"path/filepath"
	"time"

	"github.com/jonboulle/clockwork"
)

// shiftedClock lets a test play days in seconds, across processes and kills. It runs
// at the real speed, ahead by the duration in the home's file clock-shift. No release
// is built with it.
type shiftedClock struct {
	clockwork.Clock
	file string
}

func newClock(home string) clockwork.Clock {
	return shiftedClock{clockwork.NewRealClock(), filepath.Join(home, "clock-shift")}
}

func (c shiftedClock) Now() time.Time {
	text, _ := os.ReadFile(c.file) // no file, no shift
	shift, _ := time.ParseDuration(string(text))
	return time.Now().Add(shift).Round(0)
}

func (c shiftedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c shiftedClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }
