// Package calendar says at which times a channel may send: within its office hours,
// and at the slots of its posting calendar.
package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/schedule"
)

const (
	// A slot that was missed is still taken for a tenth of the time to the next one,
	// within these bounds. That covers a restart, and never makes a burst.
	minGrace = time.Second
	maxGrace = 15 * time.Minute
	// maxClosedSlots bounds the search for a slot inside the window.
	maxClosedSlots = 2000
)

// Calendar is one channel's times. The zero value is always open.
type Calendar struct {
	window window
	slots  *schedule.Schedule
	zone   *time.Location
}

// Parse reads a channel's window, slots and timezone. Any may be empty. An error
// starts with the name of the key.
func Parse(windowText, slotsText, timezone string, fallback *time.Location) (Calendar, error) {
	c := Calendar{zone: fallback}
	var err error
	if timezone != "" {
		c.zone, err = schedule.LoadZone(timezone)
		if err != nil {
			return c, fmt.Errorf("timezone: %w", err)
		}
	}

	if strings.TrimSpace(windowText) != "" {
		c.window, err = parseWindow(windowText)
		if err != nil {
			return c, fmt.Errorf(`window %q: %w; write one such as "mon-fri 09:00-17:00"`, windowText, err)
		}
	}

	if strings.TrimSpace(slotsText) != "" {
		c.slots, err = schedule.Parse(slotsText, c.zone)
		if err != nil {
			return c, fmt.Errorf("slots: %w", err)
		}
		if c.window != nil && !c.slots.Once() && c.Slot(time.Now(), time.Now()).IsZero() {
			return c, errors.New("slots: none of them falls inside the window, so nothing would leave; change one of the two")
		}
	}
	return c, nil
}

// HasSlots reports whether drafts leave one at each slot.
func (c Calendar) HasSlots() bool { return c.slots != nil }

// Open returns the first time from at on that lies inside the window.
func (c Calendar) Open(at time.Time) time.Time {
	if c.window == nil {
		return at
	}
	return c.window.open(at, c.zone)
}

// Slot returns the first slot after a time that can still be taken at now, or the zero time.
func (c Calendar) Slot(after, now time.Time) time.Time {
	if oldest := now.Add(-maxGrace); after.Before(oldest) {
		after = oldest
	}

	slot := c.slots.Next(after)
	for closed := 0; !slot.IsZero() && closed < maxClosedSlots; {
		leaves := slot
		if slot.Before(now) {
			leaves = now
		}
		opens := c.Open(leaves)

		switch {
		case c.lost(slot, now):
			slot = c.slots.Next(slot)
		case opens.Equal(leaves):
			return slot
		default:
			closed++
			slot = c.slots.Next(opens.Add(-time.Microsecond))
		}
	}
	return time.Time{}
}

// lost reports whether a slot has passed and cannot be made up for: it is too long
// ago, or it fell outside the window.
func (c Calendar) lost(slot, now time.Time) bool {
	if !slot.Before(now) {
		return false
	}
	return now.Sub(slot) > c.grace(slot) || !c.Open(slot).Equal(slot)
}

func (c Calendar) grace(slot time.Time) time.Duration {
	next := cmp.Or(c.slots.Next(slot), slot.Add(24*time.Hour))
	return min(max(next.Sub(slot)/10, minGrace), maxGrace)
}
