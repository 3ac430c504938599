// Package gc has a command collect its garbage half as often as Go would, unless GOGC is set.
//
// The linked libraries' tables nearly fill the 4 MiB at which Go first collects, so even
// the shortest command would pay for a collection. Go initialises packages in import-path
// order as soon as their imports are ready, so this one comes before the largest tables as
// long as it imports only the standard library.
package gc

import (
	"os"
	"runtime/debug"
)

const commandPercent = 200

// UsualPercent is the setting that the process began with. A daemon goes back to it.
var UsualPercent = debug.SetGCPercent(commandPercent)

func init() {
	if os.Getenv("GOGC") != "" {
		debug.SetGCPercent(UsualPercent)
	}
}
