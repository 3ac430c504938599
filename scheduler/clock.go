//go:build !fakeclock

package scheduler

import "github.com/jonboulle/clockwork"

func newClock(string) clockwork.Clock { return clockwork.NewRealClock() }
