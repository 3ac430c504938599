package risk

import (
	"path"
	"strings"
)

// tempFolder stands for $TMPDIR, which in the sandbox is the conversation's own.
// The rest of /tmp is shared with other programs.
const tempFolder = "/tmp/~"

// tempEntry stands for what mktemp prints.
const tempEntry = tempFolder + "/tmp.XXXXXXXXXX"

// tempState says whether a path that reads as temporary can be trusted to be.
// The walker takes every branch, so it may know a variable that the shell never
// sets, and then "rm -r $dir/*" starts at the root.
type tempState struct {
	assignments int               // how often a variable was given a temporary path
	doubtLater  bool              // such an assignment follows &&, so it holds only to the end of its chain
	values      map[string]string // by variable, the temporary path that it was given
	reliedOn    bool              // a command was let by because its files are temporary
	doubted     bool
}

// isTemporary reports whether a name surely lies inside $TMPDIR or comes from mktemp,
// so that nothing of lasting value is lost with it. A relative name never does,
// since the cd before it may have failed.
func (w *walker) isTemporary(name string) bool {
	rest, ok := strings.CutPrefix(name, tempFolder+"/")
	if !ok || w.temp.doubted || !known(rest) || climbs(rest) {
		return false
	}
	if name == tempEntry {
		return true
	}

	// If $TMPDIR is unset or mktemp fails, the rest of the name starts at the root.
	rest = strings.TrimPrefix(rest, path.Base(tempEntry))
	top, _, _ := strings.Cut(strings.TrimLeft(rest, "/."), "/")
	return !w.isVital("/" + top)
}

// noteAssignment keeps track of the variables that hold a temporary path.
func (t *tempState) noteAssignment(name, value string) {
	if strings.Contains(value, tempFolder) {
		t.assignments++
		t.values[name] = value
	}
}

// checkTempVariables ends a walk. A trap or a loop can run a command after its
// variable has changed, so a path was only temporary if it stayed so.
func (w *walker) checkTempVariables() {
	for name, value := range w.temp.values {
		if w.temp.reliedOn && w.variable(name) != value {
			w.flag(recursiveDelete)
		}
	}
}

// allTemporary reports whether there are names, and all are temporary.
func (w *walker) allTemporary(names []string) bool {
	for _, name := range names {
		if !w.isTemporary(name) {
			return false
		}
	}
	w.temp.reliedOn = w.temp.reliedOn || len(names) > 0
	return len(names) > 0
}

// branch walks code that may not run, or whose variables do not outlast it.
func (w *walker) branch(walk func() string) string {
	before := w.temp.assignments
	out := walk()
	if w.temp.assignments != before {
		w.temp.doubted = true
	}
	return out
}

// afterAnd walks the right side of &&.
func (w *walker) afterAnd(walk func() string) string {
	before := w.temp.assignments
	out := walk()
	if w.temp.assignments != before {
		w.temp.doubtLater = true
	}
	return out
}

// endChain is called where what follows runs even if an && before it stopped early.
func (w *walker) endChain() {
	w.temp.doubted = w.temp.doubted || w.temp.doubtLater
}

// bringsInOthers reports whether mv or ln may put a lasting file into the temporary folder.
func (w *walker) bringsInOthers(c call) bool {
	operands := c.operands("")
	takesResultOut := len(operands) > 1 && w.allTemporary(operands[:len(operands)-1]) && !c.hasOption("-t", "--target-directory")
	return !takesResultOut
}
