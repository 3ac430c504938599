package replay

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Answer is what a job made of a case this time.
type Answer struct {
	Status jobs.RunStatus
	Reason string
	Result []byte
	Drafts []outbox.Proposal
	Usage  jobs.Usage
}

// Item is an old answer beside a new one.
type Item struct {
	Key     string          `json:"key"`
	Old     json.RawMessage `json:"old"`
	New     json.RawMessage `json:"new"`     // null if the item failed this time
	Changed []string        `json:"changed"` // the properties that differ
	Verdict string          `json:"verdict"` // on the old answer: approved, edited, rejected, or empty
	Note    string          `json:"note"`    // the reviewer's

	Status jobs.RunStatus `json:"status"` // of the new conversation
	Reason string         `json:"reason"`
	// Same is true if the new answer has the old one's result and drafts.
	Same bool `json:"same"`
	// Diffs has a word diff of each changed property.
	Diffs  map[string]string `json:"diffs"`
	Drafts []DraftPair       `json:"drafts"`
	// Untraced lists the figures in the new drafts that have no source.
	Untraced []string   `json:"untraced"`
	Usage    jobs.Usage `json:"usage"`
}

// Answered reports whether the new conversation came to an answer.
func (it Item) Answered() bool { return it.Status == jobs.OK || it.Status == jobs.Flagged }

// How a new draft compares with an old one.
const (
	Same    = "same"
	Changed = "changed"
	Added   = "added"
	Dropped = "dropped"
)

// How a new draft stands to a person's edit of the old one.
const (
	Toward = "toward"
	Away   = "away"
	Level  = "level"
)

// DraftPair is an old draft, as the model wrote it, beside the new one for the same place.
type DraftPair struct {
	Channel string `json:"channel"`
	Change  string `json:"change"` // same, changed, added or dropped
	Verdict string `json:"verdict"`
	Diff    string `json:"diff"` // of the words
	// Edit is a word diff from the old draft to what a person made of it, and Moved
	// says how the new draft stands to that: toward, away or level.
	Edit  string `json:"edit,omitempty"`
	Moved string `json:"moved,omitempty"`
}

// Compare puts a new answer beside a case's old one.
func Compare(c Case, answer Answer) Item {
	review := c.Verdict()
	it := Item{
		Key:      c.Item.Key,
		Old:      c.Result,
		Changed:  []string{},
		Verdict:  string(review.Verdict),
		Note:     review.Note,
		Status:   answer.Status,
		Reason:   answer.Reason,
		Diffs:    map[string]string{},
		Drafts:   []DraftPair{},
		Untraced: []string{},
		Usage:    answer.Usage,
	}
	if !it.Answered() {
		return it
	}

	it.New = answer.Result
	it.compareResults()
	it.Drafts = append(it.Drafts, pairDrafts(c.Drafts, answer.Drafts)...)
	it.Same = len(it.Changed) == 0 && !slices.ContainsFunc(it.Drafts, func(pair DraftPair) bool { return pair.Change != Same })

	for _, d := range answer.Drafts {
		it.Untraced = append(it.Untraced, d.Untraced...)
	}
	slices.Sort(it.Untraced)
	it.Untraced = slices.Compact(it.Untraced)
	return it
}

func (it *Item) compareResults() {
	before := gjson.ParseBytes(it.Old).Map()
	after := gjson.ParseBytes(it.New).Map()

	for _, result := range []json.RawMessage{it.New, it.Old} {
		for name := range gjson.ParseBytes(result).ForEach {
			old, now := before[name.Str], after[name.Str]
			if !reflect.DeepEqual(old.Value(), now.Value()) && !slices.Contains(it.Changed, name.Str) {
				it.Changed = append(it.Changed, name.Str)
				it.Diffs[name.Str] = wordDiff(valueText(old), valueText(now))
			}
		}
	}
}

// valueText is a JSON value as a person reads it, with a line for each member.
func valueText(value gjson.Result) string {
	if !value.IsObject() && !value.IsArray() {
		return value.String()
	}

	var lines []string
	for name, member := range value.ForEach {
		if value.IsObject() {
			lines = append(lines, name.Str+": "+valueText(member))
		} else {
			lines = append(lines, valueText(member))
		}
	}
	if value.IsObject() {
		slices.Sort(lines) // an edit may have reordered them
	}
	return strings.Join(lines, "\n")
}

func draftText(d jobs.Draft) string {
	parts := []string{d.To, d.Subject, d.Message, valueText(gjson.ParseBytes(d.Data))}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// pairDrafts matches drafts of one channel, the most alike first. Their places in
// result.send would not do, since the job may have been edited.
func pairDrafts(old []Draft, made []outbox.Proposal) []DraftPair {
	type match struct{ old, made, distance int }
	var matches []match
	for i, before := range old {
		for j, after := range made {
			if before.Channel == after.Channel {
				matches = append(matches, match{i, j, distance(draftText(before.Written), draftText(after.Draft))})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.distance, b.distance) })

	partners := make([]*jobs.Draft, len(old))
	taken := make([]bool, len(made))
	for _, m := range matches {
		if partners[m.old] == nil && !taken[m.made] {
			partners[m.old] = &made[m.made].Draft
			taken[m.made] = true
		}
	}

	var pairs []DraftPair
	for i, before := range old {
		pairs = append(pairs, compareDrafts(before, partners[i]))
	}
	for j, after := range made {
		if !taken[j] {
			pairs = append(pairs, DraftPair{Channel: after.Channel, Change: Added, Diff: wordDiff("", draftText(after.Draft))})
		}
	}
	return pairs
}

// compareDrafts takes a nil for a draft that was not made again.
func compareDrafts(old Draft, made *jobs.Draft) DraftPair {
	pair := DraftPair{Channel: old.Channel, Change: Dropped, Verdict: string(old.Verdict)}
	if old.Verdict == ledger.Undecided || old.Verdict == ledger.Unreviewed {
		pair.Verdict = ""
	}

	before := draftText(old.Written)
	after := ""
	if made != nil {
		after = draftText(*made)
		pair.Change = Changed
		if outbox.SameContent(old.Written, *made) {
			pair.Change = Same
		}
	}
	if pair.Change != Same {
		pair.Diff = wordDiff(before, after)
	}

	if old.Verdict == ledger.Edited {
		edit := draftText(old.Draft.Draft)
		pair.Edit = wordDiff(before, edit)
		switch cmp.Compare(distance(after, edit), distance(before, edit)) {
		case -1:
			pair.Moved = Toward
		case 1:
			pair.Moved = Away
		default:
			pair.Moved = Level
		}
	}
	return pair
}

// Summary is what a person wants to know before tonight. Its counts are of items.
type Summary struct {
	Items    int `json:"items"`
	Changed  int `json:"changed"`
	Failed   int `json:"failed"`   // came to no answer this time, and count in nothing below
	Untraced int `json:"untraced"` // have a figure with no source

	Approved        int `json:"approved"`
	ApprovedChanged int `json:"approved_changed"`
	Edited          int `json:"edited"`
	EditedToward    int `json:"edited_toward"` // some text moved toward its edit, and none away
	EditedAway      int `json:"edited_away"`
	Rejected        int `json:"rejected"`
	// StillRejected has the keys of the items for which a rejected draft was written again.
	StillRejected []string `json:"still_rejected"`
}

// Sum sums up a replay.
func Sum(items []Item) Summary {
	s := Summary{Items: len(items), StillRejected: []string{}}
	for _, it := range items {
		if it.Answered() {
			s.add(it)
		} else {
			s.Failed++
		}
	}
	return s
}

func (s *Summary) add(it Item) {
	if !it.Same {
		s.Changed++
	}
	if len(it.Untraced) > 0 {
		s.Untraced++
	}
	moved := func(way string) bool {
		return slices.ContainsFunc(it.Drafts, func(pair DraftPair) bool { return pair.Moved == way })
	}
	repeatsRejected := func(pair DraftPair) bool { return pair.Verdict == string(ledger.Rejected) && pair.Change == Same }

	switch it.Verdict {
	case string(ledger.Approved):
		s.Approved++
		if !it.Same {
			s.ApprovedChanged++
		}
	case string(ledger.Edited):
		s.Edited++
		if moved(Away) {
			s.EditedAway++
		} else if moved(Toward) {
			s.EditedToward++
		}
	case string(ledger.Rejected):
		s.Rejected++
		if slices.ContainsFunc(it.Drafts, repeatsRejected) {
			s.StillRejected = append(s.StillRejected, it.Key)
		}
	}
}
