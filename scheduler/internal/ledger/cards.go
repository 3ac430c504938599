package ledger

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/jobs"
)

// DraftStub is the little of a draft that grouping and ordering need. Reading it costs
// far less than reading the draft.
type DraftStub struct {
	ID, Job, Item string
	Status        jobs.DraftStatus // expired for a held draft that is overdue
	Objected      bool             // the verifier left a finding on it
	Warned        bool             // it has a reason, or figures with no source
}

// DraftStubs lists the drafts that a query picks, oldest first.
func (r *Reader) DraftStubs(q DraftQuery) []DraftStub {
	f := r.draftFilter(q)
	query := `SELECT id, job, item, status, expires_at, finding <> '', reason <> '' OR untraced <> '[]' FROM drafts` + f.sql("seq", q.Limit)
	return list(r, func(scan func(...any)) DraftStub {
		var d DraftStub
		var expires int64
		scan(&d.ID, &d.Job, &d.Item, (*string)(&d.Status), &expires, &d.Objected, &d.Warned)
		if d.Status == jobs.DraftHeld && fromMicros(expires).Before(r.Now) {
			d.Status = jobs.DraftExpired
		}
		return d
	}, query, f.args...)
}

// DraftsMentioning returns the ids of the drafts that a query picks and that have a text,
// in any case: in what they would send, or in their item's key or fields.
func (r *Reader) DraftsMentioning(q DraftQuery, text string) map[string]bool {
	const ownText = "item || ' ' || recipient || ' ' || subject || ' ' || message"
	const itemInput = "COALESCE((SELECT input FROM items WHERE items.job = drafts.job AND items.key = drafts.item), '')"

	// Neither database folds the case of all letters, so SQL only narrows the rows.
	text = strings.ToLower(text)
	pattern := "%" + longestPlainPart(text) + "%"
	f := r.draftFilter(q)
	f.when(true, "("+r.like("("+ownText+")")+" OR "+r.like("data")+" OR "+r.like(itemInput)+")", pattern, pattern, pattern)

	found := map[string]bool{}
	query := "SELECT id, " + ownText + ", data, " + itemInput + " FROM drafts" + f.sql("seq", 0)
	r.each(query, f.args, func(scan func(...any)) bool {
		var id, own string
		var data, input []byte
		scan(&id, &own, &data, &input)
		found[id] = strings.Contains(strings.ToLower(own), text) || jsonMentions(data, text) ||
			jsonMentions([]byte(gjson.GetBytes(input, "fields").Raw), text)
		return true
	})
	return found
}

// jsonMentions reports whether a value in some JSON has a text, which is in lower case.
func jsonMentions(data []byte, text string) bool {
	values := jobs.Draft{Data: data}.Texts()
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(strings.ToLower(value), text) })
}

// ItemFindings lists the accepted findings of a run about some of its items, newest first.
// Asking by the run's time keeps the search on the index of accepted findings, however long the transcript.
func (r *Reader) ItemFindings(run Run, items []string) []jobs.Step {
	var f filter
	f.when(true, accepted)
	f.when(true, "at >= ? AND run || '' = ?", run.StartedAt, run.ID)
	oneOf(&f, "item", items)
	return r.findings(f, 0)
}
