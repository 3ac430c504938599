//go:build !cgo

package ledger

import _ "github.com/mattn/go-sqlite3" // without cgo, a driver that fails at first use

func faultOf(error) sqliteFault { return faultNoCgo }
