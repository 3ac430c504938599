package channel

import (
	"context"
	"time"
)

// sender is one type of channel. Its struct is also its configuration: each field
// is a key of config.yaml, with the tags that package strict reads. Two more
// conventions apply. A key that ends in _env names a variable that holds a secret,
// and the tag secret:"true" marks a key whose ${VAR} values are secrets.
type sender interface {
	// check reports what is wrong with the keys, and fills in their defaults.
	check(*checker)
	// send makes one try, and returns the receiver's answer. The failure is ErrRetry
	// or ErrRefused only if the message surely did not arrive.
	send(context.Context, attempt) (receipt string, f *failure)
}

// attempt is one try at sending one message.
type attempt struct {
	message outgoing
	env     Env
	timeout time.Duration
}

// secretHolder is a sender whose keys may hold a secret in plain text, as a URL can.
type secretHolder interface {
	secrets(getenv func(string) string) []string
}

// mailer is a sender that delivers to the mail addresses that a draft names.
type mailer interface {
	// configuredRecipients returns who gets a draft that names nobody, and who gets a copy of each.
	configuredRecipients() (defaults, copies []string)
	// messageID returns the Message-ID of a draft's mail, without angle brackets.
	messageID(draftID string) string
}

// channelType is a value of the key `type`, with its sender's empty configuration.
type channelType struct {
	name   string
	sender sender
}

// channelTypes lists every type of channel.
func channelTypes() []channelType {
	return []channelType{
		{"webhook", &webhook{}},
		{"file", &file{}},
		{"command", &command{}},
		{"email", &email{}},
		{"slack", &slack{}},
		{"discord", &discord{}},
		{"telegram", &telegram{}},
	}
}

func typeNames() []string {
	var names []string
	for _, t := range channelTypes() {
		names = append(names, t.name)
	}
	return names
}

// sender returns the channel's sender with its keys filled in, or nil for an unknown type.
func (c Config) sender() sender {
	for _, t := range channelTypes() {
		if t.name != c.Type {
			continue
		}
		if c.decoded != nil {
			copyKeys(t.sender, c.decoded)
		}
		// A program may have set or changed the exported fields.
		copyKeys(t.sender, &c)
		return t.sender
	}
	return nil
}
