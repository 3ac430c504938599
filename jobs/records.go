package jobs

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
)

// RunStatus is how a run stands. It comes from what was recorded, never from
// what the model says of itself.
type RunStatus string

// The states of a run; docs/architecture.md draws them.
const (
	Queued      RunStatus = "queued" // waits its turn; listed only when asked for
	Running     RunStatus = "running"
	OK          RunStatus = "ok"
	Skipped     RunStatus = "skipped"
	Blocked     RunStatus = "blocked"
	Flagged     RunStatus = "flagged"
	Partial     RunStatus = "partial"
	Failed      RunStatus = "failed"
	Timeout     RunStatus = "timeout"
	OverBudget  RunStatus = "over_budget"
	Interrupted RunStatus = "interrupted"
	Canceled    RunStatus = "canceled"
)

// Failure reports whether an ending needs a person.
func (s RunStatus) Failure() bool {
	return s != Queued && s != Running && s != OK && s != Skipped && s != Canceled
}

// Run is one firing of a job, or the record of a slot that did not run.
type Run struct {
	ID          string     `json:"id"`
	Job         string     `json:"job"`
	Trigger     string     `json:"trigger"` // schedule, catch_up, manual, after, retry, resume, redo, wake, dry_run, replay, undo or chat
	Status      RunStatus  `json:"status"`
	Reason      string     `json:"reason"`
	ScheduledAt *time.Time `json:"scheduled_at"` // nil unless a slot caused it
	StartedAt   *time.Time `json:"started_at"`   // nil while it waits its turn
	EndedAt     *time.Time `json:"ended_at"`
	Output      string     `json:"output"`
	Denied      int        `json:"denied"`
	Drafts      int        `json:"drafts"`
	Verified    bool       `json:"verified"` // a verifier's model reviewed all of the work and left no blocker
	Usage       Usage      `json:"usage"`
	Items       ItemCounts `json:"items"`
	Attempt     int        `json:"attempt"` // 1, and one more for each retry
	Missed      int        `json:"missed"`  // the slots that a "missed" record stands for
	// Version is a hash of what decides the job's answers. It is empty for a run that never began.
	Version string `json:"version"`
}

// Usage is what a run's model requests cost, reviews and sub-agents included.
type Usage struct {
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	USD          *float64 `json:"usd"` // nil when a model had no price
}

// ItemCounts says what a batch run did with its items.
type ItemCounts struct {
	Done      int `json:"done"`
	Failed    int `json:"failed"`
	Duplicate int `json:"duplicate"` // rows whose key was already known
	Pending   int `json:"pending"`   // left for a later run
	Skipped   int `json:"skipped"`   // set aside by a hook
}

// ItemStatus is how an input item stands.
type ItemStatus string

// The states of an item.
const (
	ItemPending ItemStatus = "pending"
	ItemDone    ItemStatus = "done"
	ItemFailed  ItemStatus = "failed"
	ItemSkipped ItemStatus = "skipped"
)

// ItemAttempts is how often an item may fail before it is parked.
const ItemAttempts = 3

// Item is one row, mail or document of a batch job's input.
type Item struct {
	ID       string            `json:"id"` // names its folder, out/ID
	Job      string            `json:"job"`
	Key      string            `json:"key"`
	Source   string            `json:"source"`
	Status   ItemStatus        `json:"status"`
	Reason   string            `json:"reason"`
	Run      string            `json:"run"`
	Result   json.RawMessage   `json:"result"`
	Fields   map[string]string `json:"fields"`
	Attempts int               `json:"attempts"`          // failed ones
	Parked   bool              `json:"parked"`            // out of attempts; waits for `items retry`
	Contact  string            `json:"contact,omitempty"` // whose history it shares
}

// DraftStatus is how far a draft has come.
type DraftStatus string

// The states of a draft.
const (
	DraftHeld     DraftStatus = "held"
	DraftApproved DraftStatus = "approved"
	DraftSending  DraftStatus = "sending"
	DraftSent     DraftStatus = "sent"
	DraftFailed   DraftStatus = "failed"
	DraftUnknown  DraftStatus = "unknown"
	DraftRejected DraftStatus = "rejected"
	DraftExpired  DraftStatus = "expired"
)

// The kinds of draft.
const (
	KindMessage  = "message"  // from send_message or result.send
	KindCall     = "call"     // a held tool call: Channel names the tool, Data holds its arguments
	KindDelivery = "delivery" // a run's output, or the report
	KindAlert    = "alert"
)

// Draft is anything that would leave in the operator's name.
type Draft struct {
	ID        string          `json:"id"`
	Job       string          `json:"job"`
	Run       string          `json:"run"`
	Item      string          `json:"item"` // the item's key
	Channel   string          `json:"channel"`
	To        string          `json:"to"`
	Subject   string          `json:"subject"`
	Message   string          `json:"message"`
	Data      json.RawMessage `json:"data"`
	Status    DraftStatus     `json:"status"`
	Kind      string          `json:"kind"`
	Reason    string          `json:"reason"`                // why it is held, failed or unknown
	Finding   string          `json:"finding,omitempty"`     // what the verifier left unresolved
	InReplyTo string          `json:"in_reply_to,omitempty"` // the Message-ID of the mail that it answers
	Attempts  int             `json:"attempts"`
	CreatedAt time.Time       `json:"created_at"`
	ExpiresAt time.Time       `json:"expires_at"`

	// Untraced lists the figures, links and addresses in its text that occur in
	// nothing that the model was given.
	Untraced []string `json:"untraced"`
	// SendAt is when an approved draft is expected to leave. It is nil while its channel is paused.
	SendAt     *time.Time   `json:"send_at"`
	SentAt     *time.Time   `json:"sent_at"`
	Receipt    string       `json:"receipt"`               // the receiver's answer to the latest try, cut short
	RepliedAt  *time.Time   `json:"replied_at,omitempty"`  // when an answer to it was read
	References []string     `json:"references,omitempty"`  // the Message-IDs of the mails before it, oldest first
	Replaces   string       `json:"replaces,omitempty"`    // a draft's id
	ReplacedBy string       `json:"replaced_by,omitempty"` // a draft's id
	Reminder   int          `json:"reminder,omitempty"`    // 1 for the first reminder of a message, and so on
	History    []DraftEvent `json:"history"`               // oldest first
}

// DraftEvent is one change of a draft.
type DraftEvent struct {
	At     time.Time `json:"at"`
	Action string    `json:"action"` // docs/outbox.md lists them
	By     string    `json:"by"`     // a person, or nightjar
	Note   string    `json:"note"`
	// Before is what an edit replaced.
	Before *DraftContent `json:"before,omitempty"`
}

// DraftContent is the part of a draft that a person can edit.
type DraftContent struct {
	To      string          `json:"to"`
	Subject string          `json:"subject"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data"`
}

// Digest identifies the content that a person sees when they approve.
func (d Draft) Digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", d.Channel, d.To, d.Subject, d.Message, d.Data, d.InReplyTo))
	return hex.EncodeToString(sum[:16])
}

// Texts lists all that a receiver would read: the recipient, the subject, the message
// and each value of the data.
func (d Draft) Texts() []string {
	texts := []string{d.To, d.Subject, d.Message}
	var add func(_, value gjson.Result) bool
	add = func(_, value gjson.Result) bool {
		if value.IsObject() || value.IsArray() {
			value.ForEach(add)
		} else {
			texts = append(texts, value.String())
		}
		return true
	}
	gjson.ParseBytes(d.Data).ForEach(add)
	return texts
}

// Step is one line of a run's transcript.
type Step struct {
	Seq  int64     `json:"seq"`
	Run  string    `json:"run"`
	Item string    `json:"item"` // the item's key
	At   time.Time `json:"ts"`
	// Kind is script, user, assistant, tool, gate, hook, check, draft, finding,
	// review, note, or undo.
	Kind string          `json:"kind"`
	Text string          `json:"text"`
	Data json.RawMessage `json:"data,omitempty"`
}
