// Package flock locks an open file or folder against other processes. The kernel
// drops the lock when its holder dies, so a crash leaves nothing to clean up.
package flock

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// ErrBusy means that someone else held the lock for the whole wait.
var ErrBusy = errors.New("another process holds the lock")

// Lock takes the lock for one holder. It waits at most for wait; zero tries once.
func Lock(f *os.File, wait time.Duration) error {
	return lock(f, syscall.LOCK_EX, wait)
}

// LockShared is Lock for any number of readers.
func LockShared(f *os.File, wait time.Duration) error {
	return lock(f, syscall.LOCK_SH, wait)
}

// Unlock drops the lock at once. Closing the file does too, but only after every
// child that was being started at that moment has closed its copy.
func Unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) // fails only for a closed file, which holds no lock
}

// lock polls, because a blocking flock has no deadline.
func lock(f *os.File, mode int, wait time.Duration) error {
	deadline := time.Now().Add(wait)
	pause := 100 * time.Microsecond
	for {
		err := syscall.Flock(int(f.Fd()), mode|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR) {
			return err
		}
		if !time.Now().Before(deadline) {
			return ErrBusy
		}
		time.Sleep(pause)
		pause = min(2*pause, 10*time.Millisecond)
	}
}
