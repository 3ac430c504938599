//go:build !cgo

package memory

func trimCHeap() {}
