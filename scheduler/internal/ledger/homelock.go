package ledger

import (
	"hash/fnv"
	"os"
	"strings"
)

// A process proves that it lives by a lock on one byte of the home folder itself.
// A folder has no bytes, but the kernel keeps such locks all the same, and drops
// them when their holder dies. Unlike a file in run/, nobody can delete one.

// span is a range of byte offsets.
type span struct{ start, length int64 }

var (
	daemonLockSpan = span{0, 1 << 32} // the offset is the holder's pid
	daemonSpan     = span{1 << 60, 1 << 60}
	commandSpan    = span{2 << 60, 1 << 60}
)

// ownerByte is the byte that stands for an owner.
func ownerByte(owner string) span {
	within := commandSpan
	if strings.HasPrefix(owner, daemonPrefix) {
		within = daemonSpan
	}

	hash := fnv.New64a()
	hash.Write([]byte(owner))
	return span{within.start + int64(hash.Sum64()%uint64(within.length)), 1}
}

// holdHomeLock locks a byte of the home until the returned file is closed.
func holdHomeLock(home string, offset int64) (*os.File, error) {
	folder, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	lockByte(folder, offset)
	return folder, nil
}

// findHomeLock returns a byte within a span that some process, even this one, holds.
func findHomeLock(home string, within span) (offset int64, found bool) {
	folder, err := os.Open(home)
	if err != nil {
		return 0, false
	}
	defer folder.Close()
	return lockedByte(folder, within)
}

func homeLocked(home string, within span) bool {
	_, found := findHomeLock(home, within)
	return found
}
