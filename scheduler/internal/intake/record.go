package intake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

const (
	// maxEarlier bounds the unanswered messages that an item carries.
	maxEarlier = 20
	// maxReturning is the most items that come back at once after a person skipped them.
	maxReturning = 10
)

// Record stores items, and returns how many bring new work: a new key, or watched
// values not yet seen for a known one.
func (in Intake) Record(tx *ledger.Tx, all []Found) (fresh int) {
	keys := make([]string, len(all))
	for i, found := range all {
		keys[i] = found.Key
	}
	stored := tx.StoredInputs(in.Job.Name, keys)
	hasDrafts := tx.HasDrafts(in.Job.Name)

	changed := map[string]bool{} // the keys for which stored is out of date
	for _, found := range all {
		if found.Reread || found.Superseded {
			in.adopt(tx, found)
			changed[found.Key] = true
			continue
		}

		known, isKnown := stored[found.Key]
		if isKnown && !changed[found.Key] && in.bringsNothing(known, found) {
			continue
		}
		changed[found.Key] = true

		if !isKnown && in.add(tx, found, hasDrafts) || in.update(tx, found) {
			fresh++
		}
	}
	return fresh
}

// bringsNothing is the quick test that passes over most of a repeated export.
func (in Intake) bringsNothing(known ledger.StoredInput, found Found) bool {
	unfinished := known.Status == jobs.ItemPending || known.Status == jobs.ItemFailed
	rules := in.Job.Input
	if !unfinished && len(rules.Watch) == 0 {
		return true
	}

	var before ledger.Input
	_ = json.Unmarshal(known.JSON, &before) // we wrote it
	if unfinished {
		return maps.Equal(before.Fields, found.Input.Fields)
	}
	return rules.Version(before.Fields) == rules.Version(found.Input.Fields)
}

// add stores an item, and reports whether its key was new.
func (in Intake) add(tx *ledger.Tx, found Found, hasDrafts bool) bool {
	if in.knownByPlaceholder(&tx.Reader, found) {
		return false
	}

	it := in.newItem(&tx.Reader, found)
	if !tx.AddItem(it) {
		return false
	}
	if hasDrafts && (it.Contact != "" || it.Fields["references"] != "") {
		outbox.New(in.Set).NewInput(tx, it)
	}
	return true
}

func (in Intake) newItem(r *ledger.Reader, found Found) ledger.Item {
	it := ledger.Item{Input: found.Input}
	it.Job = in.Job.Name
	it.Key = found.Key
	it.ID = jobs.ItemID(found.Key)
	it.Source = found.Source
	it.Fields = found.Input.Fields
	in.findContact(r, &it)
	return it
}

// knownByPlaceholder finds a row that was stored when a value such as N/A still counted as a key.
func (in Intake) knownByPlaceholder(r *ledger.Reader, found Found) bool {
	for _, name := range in.Job.Input.Key {
		key := jobs.NormalKey(found.Input.Fields[name])
		if key == "" {
			continue
		}
		if key == found.Key {
			return false
		}
		it, known := r.Item(in.Job.Name, key)
		return known && !differ(it.Fields, found.Input.Fields)
	}
	return false
}

// differ reports whether some field has a value in both, and not the same one.
func differ(a, b map[string]string) bool {
	for name, value := range a {
		if value != "" && b[name] != "" && value != b[name] {
			return true
		}
	}
	return false
}

// update takes a row whose key is known, and reports whether it brings new work.
func (in Intake) update(tx *ledger.Tx, found Found) bool {
	it, known := tx.Item(in.Job.Name, found.Key)
	if !known {
		return false
	}
	rules := in.Job.Input
	version := rules.Version(found.Input.Fields)
	// Judged by its stored fields, so that a new `watch` redoes nothing by itself.
	current := rules.Version(it.Fields)

	if version == "" || version == current {
		if unfinished(it) && !it.Owned { // a person may have mended the row
			in.setInput(tx, it, found.Source, corrected(it, found, rules))
		}
		return false
	}
	if tx.HasVersion(it.Job, it.Key, version) {
		return false
	}

	tx.AddVersion(it.Job, it.Key, current)
	later := ledger.Version{Source: found.Source, Input: found.Input}
	if skippedByPerson(it) {
		tx.QueueVersion(it.Job, it.Key, version, later)
		return false // reviewSkipped decides
	}

	if it.Owned {
		tx.QueueVersion(it.Job, it.Key, version, later)
	} else {
		tx.AddVersion(it.Job, it.Key, version)
		in.reopen(tx, it, later)
	}
	it.Input = found.Input
	it.Automatic = outbox.IsAutomatic(found.Input)
	if !it.Automatic {
		tx.Revise(it)
		outbox.New(in.Set).NewInput(tx, it)
	}
	return true
}

func unfinished(it ledger.Item) bool {
	return it.Status == jobs.ItemPending || it.Status == jobs.ItemFailed
}

func skippedByPerson(it ledger.Item) bool {
	return it.Status == jobs.ItemSkipped && it.Reason == ledger.SkippedByPerson
}

// corrected is an unfinished item's input, with the latest values of a row for it. Only
// an emptied cell of the same row erases a value, and never a watched one.
func corrected(it ledger.Item, found Found, rules jobs.Input) ledger.Input {
	merged := found.Input
	merged.Earlier = it.Input.Earlier
	merged.Fields = maps.Clone(found.Input.Fields)
	merged.Names = slices.Clip(found.Input.Names)
	bringsWatched := rules.Version(found.Input.Fields) != ""

	for _, name := range slices.Sorted(maps.Keys(it.Fields)) {
		_, named := found.Input.Fields[name]
		bothRows := found.Input.Type == input.Row && it.Input.Type == input.Row
		keep := bothRows && (found.Source != it.Source || !named)
		if slices.Contains(rules.Watch, name) {
			keep = !bringsWatched
		}
		if !keep || merged.Fields[name] != "" || it.Fields[name] == "" {
			continue
		}

		merged.Fields[name] = it.Fields[name]
		if len(merged.Names) > 0 && !slices.Contains(merged.Names, name) {
			merged.Names = append(merged.Names, name)
		}
	}
	return merged
}

func (in Intake) setInput(tx *ledger.Tx, it ledger.Item, source string, input ledger.Input) {
	it.Source = source
	it.Input = input
	it.Fields = input.Fields
	tx.SetInput(it)

	// An item that people have seen drafts for stays with its contact.
	before := it
	in.findContact(&tx.Reader, &it)
	if before.Contact != "" && len(it.Result) > 0 {
		it.Contact = before.Contact
	}
	it.Automatic = it.Automatic && before.Automatic // what a person wrote under this key still counts
	tx.SetContact(it)
}

// reopen gives an item that nobody is working on a later version to do.
func (in Intake) reopen(tx *ledger.Tx, it ledger.Item, later ledger.Version) {
	handled := !unfinished(it) || it.Redo != nil && !it.Redo.Changed
	if handled {
		tx.KeepEarlierInput(it)
	}
	in.setInput(tx, it, later.Source, in.following(&tx.Reader, it, later, handled))

	switch {
	case it.Redo == nil:
	case it.Redo.RemindOf != "":
		it.Redo = nil
	default:
		it.Redo.Changed = true
	}
	tx.Reopen(it)
}

// following is the input with which an item is done after a later version came. It
// carries the watched values that have had no answer, so that one answer covers them all.
func (in Intake) following(r *ledger.Reader, it ledger.Item, later ledger.Version, handled bool) ledger.Input {
	next := later.Input
	if handled && !awaitsAnswer(r, it) {
		return next
	}
	if !handled {
		next = corrected(it, Found{Source: later.Source, Input: later.Input}, in.Job.Input)
	}

	// A value that the new one begins with was cut short, or has only been added to.
	watched := map[string]string{}
	for _, name := range in.Job.Input.Watch {
		if !strings.HasPrefix(next.Fields[name], it.Fields[name]) {
			watched[name] = it.Fields[name]
		}
	}
	next.Earlier = slices.Clip(it.Input.Earlier)
	if len(watched) > 0 {
		next.Earlier = append(next.Earlier, watched)
	}
	next.Earlier = next.Earlier[max(0, len(next.Earlier)-maxEarlier):]
	return next
}

// awaitsAnswer reports whether some draft of a done item's latest run has not left.
func awaitsAnswer(r *ledger.Reader, it ledger.Item) bool {
	return slices.ContainsFunc(r.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key}), func(d ledger.Draft) bool {
		return d.ReplacedBy == "" && d.Reminder == 0 && !outbox.MayHaveLeft(d) && (d.Run == it.Run || d.Status == jobs.DraftHeld)
	})
}

// TakeLater reopens an item for the versions that came while a run had it.
func (in Intake) TakeLater(tx *ledger.Tx, key string) {
	if len(in.Job.Input.Watch) == 0 {
		return
	}
	for _, later := range tx.TakeVersions(in.Job.Name, key) {
		it, _ := tx.Item(in.Job.Name, key)
		in.reopen(tx, it, later)
	}
}

// reviewSkipped decides about the versions that wait, and returns how many items it
// reopened. An item that a person skipped comes back when it changes. When many do at
// once, the change is the source's, such as a new footer, and they stay skipped.
func (in Intake) reviewSkipped(tx *ledger.Tx) (reopened int) {
	var skipped []ledger.Item
	for _, key := range tx.KeysWithVersions(in.Job.Name) {
		it, _ := tx.Item(in.Job.Name, key)
		switch {
		case skippedByPerson(it):
			skipped = append(skipped, it)
		case !it.Owned: // the run that had it was stopped
			in.TakeLater(tx, key)
		}
	}

	n := len(skipped)
	if n < 2 || n <= maxReturning && 2*n <= tx.CountSkippedByPerson(in.Job.Name) {
		for _, it := range skipped {
			in.TakeLater(tx, it.Key)
		}
		return n
	}

	var keys []string
	for _, it := range skipped {
		versions := tx.TakeVersions(it.Job, it.Key)
		latest := versions[len(versions)-1]
		in.setInput(tx, it, latest.Source, latest.Input)
		keys = append(keys, it.Key)
	}
	text := fmt.Sprintf("%s that you skipped changed at once, and stay skipped (%s); to have one done, run nightjar items retry %s KEY",
		english.Plural(n, "item", ""), strings.Join(keys[:min(n, maxReturning)], ", "), in.Job.Name)
	tx.AddNotice(ledger.Notice{Job: in.Job.Name, Run: in.Run, Kind: ledger.NoticeInputWarning, Subject: "skipped items", Text: text})
	tx.After(func() { in.Set.Say("warn", "input_warning", in.ref(), text) })
	return 0
}

// Post records one item that was handed to us, and reports whether it brings new work.
func (in Intake) Post(tx *ledger.Tx, found Found) bool {
	fresh := in.Record(tx, []Found{found}) > 0
	if it, _ := tx.Item(in.Job.Name, found.Key); skippedByPerson(it) && len(in.Job.Input.Watch) > 0 {
		in.TakeLater(tx, found.Key)
		it, _ = tx.Item(in.Job.Name, found.Key)
		return it.Status == jobs.ItemPending
	}
	return fresh
}
