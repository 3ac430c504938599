package ledger

import (
	"encoding/json"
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

// Mentions says where a text was found.
type Mentions struct {
	drafts map[string]bool    // by id
	items  map[[2]string]bool // by job and key
}

// Include reports whether the text is in a draft or in its item.
func (m Mentions) Include(d DraftStub) bool {
	return m.drafts[d.ID] || m.items[[2]string{d.Job, d.Item}]
}

// SearchDrafts looks for a text, in any case, in what the drafts that a query picks
// would send, and in their items' keys and fields.
func (r *Reader) SearchDrafts(q DraftQuery, text string) Mentions {
	found := Mentions{drafts: map[string]bool{}, items: map[[2]string]bool{}}
	// Neither database folds the case of all letters, so SQL only narrows the rows.
	text = strings.ToLower(text)
	pattern := "%" + longestPlainPart(text) + "%"

	const ownText = "(item || ' ' || recipient || ' ' || subject || ' ' || message)"
	f := r.draftFilter(q)
	f.when(true, "("+r.like(ownText)+" OR "+r.like("data")+")", pattern, pattern)
	query := "SELECT id, " + ownText + ", data FROM drafts" + f.sql("seq", 0)
	r.each(query, f.args, func(scan func(...any)) bool {
		var id, own, data string
		scan(&id, &own, &data)
		found.drafts[id] = strings.Contains(strings.ToLower(own), text) || jsonMentions(gjson.Parse(data), text)
		return true
	})

	f = r.draftFilter(q)
	picked := "SELECT job, item FROM drafts" + f.sql("job, item", 0)
	query = "SELECT job, key, input FROM items WHERE (job, key) IN (" + picked + ") AND " + r.like("input")
	r.each(query, append(f.args, pattern), func(scan func(...any)) bool {
		var job, key, input string
		scan(&job, &key, &input)
		found.items[[2]string{job, key}] = jsonMentions(gjson.Get(input, "fields"), text)
		return true
	})
	return found
}

// jsonMentions reports whether a value in some JSON has a text, which is in lower case.
func jsonMentions(value gjson.Result, text string) bool {
	if value.Type != gjson.JSON {
		return strings.Contains(strings.ToLower(value.String()), text)
	}
	for _, member := range value.ForEach {
		if jsonMentions(member, text) {
			return true
		}
	}
	return false
}

// DraftContents lists the drafts that a query picks, with only their id, what their digest
// covers, and the warnings about them.
func (r *Reader) DraftContents(q DraftQuery) []jobs.Draft {
	f := r.draftFilter(q)
	query := "SELECT id, channel, recipient, subject, message, data, in_reply_to, reason, finding, untraced FROM drafts" + f.sql("seq", q.Limit)
	return list(r, func(scan func(...any)) jobs.Draft {
		var d jobs.Draft
		var untraced []byte
		scan(&d.ID, &d.Channel, &d.To, &d.Subject, &d.Message, (*[]byte)(&d.Data), &d.InReplyTo, &d.Reason, &d.Finding, &untraced)
		_ = json.Unmarshal(untraced, &d.Untraced) // we wrote it
		return d
	}, query, f.args...)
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
