//go:build cgo

package ledger

import (
	"errors"

	"github.com/mattn/go-sqlite3"
)

func faultOf(err error) sqliteFault {
	answer, ok := errors.AsType[sqlite3.Error](err)
	if !ok {
		return faultOther
	}

	switch answer.Code {
	case sqlite3.ErrCorrupt, sqlite3.ErrNotADB:
		return faultDamaged
	case sqlite3.ErrBusy, sqlite3.ErrLocked:
		return faultLocked
	case sqlite3.ErrFull, sqlite3.ErrIoErr, sqlite3.ErrReadonly, sqlite3.ErrCantOpen:
		return faultStorage
	default:
		return faultOther
	}
}
