package channel

import (
	"errors"
	"fmt"
	"net/mail"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Allows reports why a draft's recipient, or list of them, cannot be sent to.
// A draft that names none goes where the channel itself points.
func (c Config) Allows(to string) error {
	mailChannel, isMail := c.sender().(mailer)
	to = strings.TrimSpace(to)
	if to == "" {
		if !isMail {
			return nil
		}
		if defaults, _ := mailChannel.configuredRecipients(); len(defaults) == 0 {
			return errors.New("the draft has no recipient; give it one, or set the channel's to")
		}
		return nil
	}
	if !isMail && len(c.AllowTo) == 0 {
		return nil
	}

	recipients, err := splitRecipients(to, isMail)
	if err != nil || len(c.AllowTo) == 0 {
		return err
	}
	for _, r := range recipients {
		if !slices.ContainsFunc(c.AllowTo, func(pattern string) bool { return matches(pattern, r) }) {
			return fmt.Errorf("recipient %.100q is not in the channel's allow_to (%s)", r, strings.Join(c.AllowTo, ", "))
		}
	}
	return nil
}

// splitRecipients splits a list, and refuses one that a receiver could read in
// another way than we do.
func splitRecipients(to string, isMail bool) (all []string, err error) {
	bad := fmt.Errorf("recipient %.100q is not a mail address, or a list of them with commas between", to)
	if strings.ContainsFunc(to, unicode.IsControl) {
		return nil, bad
	}

	// Phone numbers, #channels and @handles are no mail addresses.
	if !isMail && strings.LastIndexByte(to, '@') <= 0 {
		return strings.Split(strings.ReplaceAll(to, ";", ","), ","), nil
	}

	list, err := mail.ParseAddressList(to)
	if err != nil || len(list) == 0 || (!isMail && strings.Count(to, "@") != len(list)) {
		return nil, bad
	}
	for _, a := range list {
		if strings.Count(a.Address, "@") != 1 || strings.ContainsAny(a.Address, " <>\",;\\") {
			return nil, bad
		}
		all = append(all, a.Address)
	}
	return all, nil
}

// matches reports whether an entry of allow_to covers a recipient.
func matches(pattern, recipient string) bool {
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	recipient = strings.ToLower(strings.TrimSpace(recipient))
	if pattern == recipient {
		return true
	}

	local, domain, isMail := strings.Cut(recipient, "@")
	if isMail && local != "" {
		// Some servers relay a%b@c and b!a@c on to b.
		if strings.ContainsAny(local, "%!") {
			return false
		}
		if strings.LastIndexByte(pattern, '@') <= 0 {
			// The pattern is a domain.
			pattern = strings.TrimPrefix(pattern, "@")
			recipient = domain
		}
	}
	ok, _ := path.Match(pattern, recipient)
	return ok
}
