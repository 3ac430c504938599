package agent

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

const dropped = "[This output was dropped to fit the context. Make the call again if you need it.]"

// shrink drops the older half of the tool output, and reports whether there was
// any to drop. The newest is halved instead, and only when nothing else is left.
func shrink(messages []llm.Message) bool {
	var long []*llm.Message // the results that are worth dropping
	var newest *llm.Message
	total := 0
	for i := range messages {
		m := &messages[i]
		if m.Role != llm.RoleTool {
			continue
		}
		newest = m
		if len(m.Content) > 2*len(dropped) {
			long = append(long, m)
			total += len(m.Content)
		}
	}

	if len(long) == 1 && long[0] == newest {
		half := strings.ToValidUTF8(newest.Content[:len(newest.Content)/2], "")
		newest.Content = half + "\n[The rest was dropped to fit the context.]"
		return true
	}

	freed := 0
	for _, m := range long {
		if m != newest && freed < total/2 {
			freed += len(m.Content)
			m.Content = dropped
		}
	}
	return freed > 0
}

// repeats counts turns whose calls and results are the same as an earlier one's.
// A turn unlike any before is progress and starts the count again, so a test that
// is run after each edit is no loop, while A, B, A, B is.
type repeats map[[sha256.Size]byte]int

// count records a turn, and returns how often it has occurred since the last progress.
func (r repeats) count(t Turn) int {
	if len(t.Results) == 0 {
		return 0
	}

	hash := sha256.New()
	for i, call := range t.Reply.ToolCalls {
		fmt.Fprintf(hash, "%s\x00%s\x00%s\x00", call.Name, call.Arguments, t.Results[i])
	}
	key := [sha256.Size]byte(hash.Sum(nil))

	if _, seen := r[key]; !seen {
		for earlier := range r {
			r[earlier] = 0
		}
	}
	r[key]++
	return r[key]
}
