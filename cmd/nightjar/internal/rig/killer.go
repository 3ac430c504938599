package rig

import (
	"math/rand/v2"
	"time"
)

// Killer kills daemons at random moments, most of them while work is under way.
type Killer struct {
	Kills int // so far

	random *rand.Rand
	signs  chan struct{}
}

// NewKiller returns a killer whose choices follow from a seed.
func NewKiller(seed uint64) *Killer {
	return &Killer{random: rand.New(rand.NewPCG(seed, 0)), signs: make(chan struct{}, 1)}
}

// Sign is how a stand-in says that a daemon is at work.
func (k *Killer) Sign() {
	select {
	case k.signs <- struct{}{}:
	default:
	}
}

// Strike starts a daemon and kills it: one time in five during its start, and else just
// after one of its next signs. With no sign for as long as patience, its work has run out.
func (k *Killer) Strike(h *Home, mostSigns int, patience time.Duration) {
	select {
	case <-k.signs:
	default:
	}
	daemon := h.Start("daemon")

	wait := time.Duration(k.random.IntN(60_000)) * time.Microsecond
	if k.random.IntN(5) > 0 {
		daemon.Await("the daemon is running")
		k.awaitSigns(1+k.random.IntN(mostSigns), patience)
		wait /= 20
	}
	<-time.After(wait)
	daemon.Kill()
	k.Kills++
}

func (k *Killer) awaitSigns(count int, patience time.Duration) {
	for range count {
		select {
		case <-k.signs:
		case <-time.After(patience):
			return
		}
	}
}
