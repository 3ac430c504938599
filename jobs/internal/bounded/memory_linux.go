//go:build !race

package bounded

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// threadRoom is address space for the stacks of threads that start later.
const threadRoom = 48 << 20

// limitMemory has the kernel refuse this process more than MaxMemory beyond what it has.
//
// The limit is on address space, counted from now, because the Go runtime starts
// by reserving far more than it uses. RLIMIT_DATA would not do: it lets one large
// allocation through, since Go maps it over space that it has reserved.
func limitMemory() error {
	// If a control group runs out of memory, let the kernel end this process and not its parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// A crash here is routine, and must leave no core dump.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)

	var pages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		go watchMemory() // there is no /proc
		return nil
	}

	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return fmt.Errorf("read its memory limit: %w", err)
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+MaxMemory+threadRoom)
	if err := unix.Setrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return fmt.Errorf("limit its memory: %w", err)
	}
	return nil
}
