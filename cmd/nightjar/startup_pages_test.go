package main

import (
	"slices"
	"testing"
)

func TestOnlyUnchangedPagesOfTheBinaryAreDropped(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7    /opt/my tools/nightjar
Anonymous:             0 kB
2000-3000 r--p 00001000 fe:00 7    /opt/my tools/nightjar
Anonymous:            12 kB
3000-4000 rw-p 00002000 fe:00 7    /opt/my tools/nightjar
Anonymous:             0 kB
4000-5000 r--p 00000000 00:00 0 
Anonymous:             0 kB
5000-6000 r--s 00000000 fe:00 9    /srv/home/state.db-shm
Anonymous:             0 kB
`
	got := unchangedMappings(smaps, "/opt/my tools/nightjar")
	if want := []mapping{{0x1000, 0x2000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
