package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// dropStartupPages unmaps the pages of the binary that have been read so far. Most were
// needed once, when the linked libraries started. They stay in the page cache, where the
// kernel takes them before pages in use, and one that is needed again comes back by itself.
func dropStartupPages() {
	binary, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}

	smaps, _ := os.ReadFile("/proc/self/smaps") // if unread, nothing is dropped
	for _, m := range unchangedMappings(string(smaps), binary) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // if refused, they stay
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings lists the read-only mappings of a file that hold nothing but its bytes.
// One that the loader or a debugger has written to has anonymous pages, which a drop would lose.
func unchangedMappings(smaps, file string) (unchanged []mapping) {
	var current mapping
	var readOnlyOfFile bool
	for line := range strings.Lines(smaps) {
		var next mapping
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &next.start, &next.end, &permissions); err == nil {
			current = next
			readOnlyOfFile = !strings.Contains(permissions, "w") && strings.HasSuffix(line, " "+file+"\n")
		}

		if readOnlyOfFile && strings.Join(strings.Fields(line), " ") == "Anonymous: 0 kB" {
			unchanged = append(unchanged, current)
		}
	}
	return unchanged
}
