package ledger

import (
	"errors"
	"fmt"
)

// sqliteFault is a kind of SQLite error that calls for its own handling.
type sqliteFault int

const (
	faultOther   sqliteFault = iota
	faultNoCgo               // this binary has no SQLite
	faultDamaged             // the file is not a sound database
	faultLocked              // another process kept the write lock
	faultStorage             // the disk is full, failing or read-only
)

// explain names the ledger and the repair in a driver's error.
func (s *sqlite) explain(err error) error {
	if err == nil {
		return nil
	}

	switch faultOf(err) {
	case faultNoCgo:
		return errors.New("this binary was built without cgo, so it has no SQLite; install a C compiler and build with CGO_ENABLED=1")
	case faultDamaged:
		return s.damaged(err.Error())
	case faultLocked:
		return fmt.Errorf("%w: %s: %w; stop the process that holds it", ErrUnavailable, s.path, err)
	case faultStorage:
		return fmt.Errorf("%w: %s: %w; check the free space and the file's owner", ErrUnavailable, s.path, err)
	default:
		return fmt.Errorf("%s: %w", s.path, err)
	}
}

func (s *sqlite) damaged(why string) error {
	return fmt.Errorf("%s is damaged (%s) and was left untouched; restore a backup over it, or move it away to start with no history", s.path, why)
}
