//go:build !linux

package ledger

import "os"

// Only Linux has byte locks that belong to an open file. Elsewhere, owners are
// known by their files in run/ alone.

func lockByte(*os.File, int64) {}

func lockedByte(*os.File, span) (offset int64, found bool) { return 0, false }
