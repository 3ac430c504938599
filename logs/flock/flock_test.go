package flock

import (
	"errors"
	"os"
	"testing"
)

func TestAWriterWaitsForReaders(t *testing.T) {
	folder := t.TempDir()
	open := func() *os.File {
		f, err := os.Open(folder)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	first, second, writer := open(), open(), open()

	if err := errors.Join(LockShared(first, 0), LockShared(second, 0)); err != nil {
		t.Fatalf("two readers: %v", err)
	}
	if err := Lock(writer, 0); !errors.Is(err, ErrBusy) {
		t.Fatalf("a writer beside readers: %v, want ErrBusy", err)
	}
	Unlock(first)
	Unlock(second)
	if err := Lock(writer, 0); err != nil {
		t.Fatalf("a writer alone: %v", err)
	}
}
