package channel

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/emersion/go-message/mail"
)

const (
	messageIDPrefix = "nightjar."
	// maxReferences keeps a stranger's endless thread from making a header that servers refuse.
	maxReferences = 50
)

// MessageID returns the Message-ID that a draft has as a mail of this channel, in angle
// brackets. It is the same on every try. It is empty for a channel that sends no mail.
func (c Config) MessageID(draftID string) string {
	mailChannel, isMail := c.sender().(mailer)
	if !isMail {
		return ""
	}
	return "<" + mailChannel.messageID(draftID) + ">"
}

// DraftID returns the id of the draft that a Message-ID names, if it has the form that
// MessageID gives. Anyone can write that form, so the draft may not exist.
func DraftID(messageID string) (string, bool) {
	local, _, hasDomain := strings.Cut(bareID(messageID), "@")
	escaped, hasPrefix := strings.CutPrefix(local, messageIDPrefix)
	id, err := url.QueryUnescape(escaped)
	if !hasDomain || !hasPrefix || err != nil || id == "" {
		return "", false
	}
	return id, true
}

// messageID is the same for every try, so that a mailbox can drop a repeat.
func (e *email) messageID(draftID string) string {
	from := cmp.Or(addressesIn(e.From)...)
	domain := from[strings.LastIndexByte(from, '@')+1:]
	return messageIDPrefix + url.QueryEscape(draftID) + "@" + domain
}

// setThread sets In-Reply-To and References. The ids came from strangers' mails, so
// a malformed one is left out, and the mail still goes.
func setThread(header *mail.Header, message outgoing) {
	parent := bareID(message.InReplyTo)

	var chain []string
	seen := map[string]bool{parent: true}
	for _, reference := range message.references {
		id := bareID(reference)
		if fitsInAngleBrackets(id) && !seen[id] {
			chain = append(chain, id)
			seen[id] = true
		}
	}
	if fitsInAngleBrackets(parent) {
		chain = append(chain, parent)
	}
	if len(chain) == 0 {
		return
	}

	// Mail programs find a thread by its first id, and the place in it by the last ones.
	if excess := len(chain) - maxReferences; excess > 0 {
		chain = slices.Delete(chain, 1, 1+excess)
	}
	header.SetMsgIDList("In-Reply-To", chain[len(chain)-1:])
	header.SetMsgIDList("References", chain)
}

func bareID(messageID string) string { return strings.Trim(messageID, "<> \t\r\n") }

// fitsInAngleBrackets reports whether text can stand between < and > on one line of a header.
func fitsInAngleBrackets(text string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == '<' || r == '>' }
	return text != "" && len(text) < 900 && !strings.ContainsFunc(text, forbidden)
}
