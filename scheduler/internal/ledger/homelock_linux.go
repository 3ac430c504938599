package ledger

import (
	"os"

	"golang.org/x/sys/unix"
)

// lockByte takes a shared lock on one byte of a folder, until the folder is closed.
// Such a lock is independent of flock, and of other open files in this process.
func lockByte(folder *os.File, offset int64) {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: offset, Len: 1}
	_ = unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, &lock) // where a file system refuses, run/ alone serves
}

// lockedByte finds a byte within a span that another open file has locked.
func lockedByte(folder *os.File, within span) (offset int64, found bool) {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: within.start, Len: within.length}
	err := unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, &lock)
	return lock.Start, err == nil && lock.Type != unix.F_UNLCK
}
