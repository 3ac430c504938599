// Package memory hands unused memory back to the system.
package memory

import (
	"runtime"
	"runtime/debug"
)

// Release returns what Go and SQLite have freed. An idle process would hold the first
// for minutes, and the second for ever.
func Release() {
	runtime.GC() // pooled buffers outlast one collection
	debug.FreeOSMemory()
	trimCHeap()
}
