package channel

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// outgoing is all that a channel is told of a draft. Its JSON is what webhook, file
// and command channels send, so a field that is added here reaches every receiver.
type outgoing struct {
	ID        string          `json:"id"`
	Job       string          `json:"job"`
	Run       string          `json:"run"`
	Item      string          `json:"item"`
	Channel   string          `json:"channel"`
	To        string          `json:"to"`
	Subject   string          `json:"subject"`
	Message   string          `json:"message"`
	Data      json.RawMessage `json:"data"`
	Status    string          `json:"status"`
	Kind      string          `json:"kind"`
	Reason    string          `json:"reason"`
	Finding   string          `json:"finding,omitempty"`
	InReplyTo string          `json:"in_reply_to,omitempty"`
	Attempts  int             `json:"attempts"`
	CreatedAt time.Time       `json:"created_at"`
	ExpiresAt time.Time       `json:"expires_at"`

	record     []byte   // the fields above, as one line of JSON
	references []string // the Message-IDs of the earlier mails of its thread
	automatic  bool     // no person approved it
}

func newOutgoing(c Config, d jobs.Draft) (outgoing, error) {
	message := outgoing{
		ID:         d.ID,
		Job:        d.Job,
		Run:        d.Run,
		Item:       d.Item,
		Channel:    d.Channel,
		To:         d.To,
		Subject:    d.Subject,
		Message:    d.Message,
		Status:     string(d.Status),
		Kind:       d.Kind,
		Reason:     d.Reason,
		Finding:    d.Finding,
		InReplyTo:  d.InReplyTo,
		Attempts:   d.Attempts,
		CreatedAt:  d.CreatedAt,
		ExpiresAt:  d.ExpiresAt,
		references: d.References,
		automatic:  !c.NeedsApproval() || d.Kind == jobs.KindDelivery || d.Kind == jobs.KindAlert,
	}
	if len(d.Data) > 0 {
		message.Data = d.Data
	}

	var err error
	message.record, err = plainjson.Marshal(message)
	return message, err
}

// text is the message for people to read, or the data if there is no message.
func (m outgoing) text() string {
	if strings.TrimSpace(m.Message) == "" && string(m.Data) != "null" {
		var indented bytes.Buffer
		if err := json.Indent(&indented, m.Data, "", "  "); err == nil {
			return indented.String()
		}
	}
	return strings.ToValidUTF8(m.Message, "\uFFFD")
}
