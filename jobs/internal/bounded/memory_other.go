//go:build !linux || race

package bounded

// limitMemory sets no limit on address space. Other kernels may not hold one, and
// the race detector takes several times the heap for itself.
func limitMemory() error {
	go watchMemory()
	return nil
}
