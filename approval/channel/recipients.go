package channel

import (
	"strings"
	"unicode"

	"github.com/emersion/go-message/mail"
)

// Recipients lists everyone whom a draft with this `to` would reach, as bare addresses in
// lower case, each once. For mail, that includes the channel's own `to` and `bcc`.
func (c Config) Recipients(to string) []string {
	lists := []string{to}
	if mailChannel, isMail := c.sender().(mailer); isMail {
		defaults, copies := mailChannel.configuredRecipients()
		if strings.TrimSpace(to) == "" {
			lists = append(lists, defaults...)
		}
		lists = append(lists, copies...)
	}

	var all []string
	for _, list := range lists {
		for _, address := range addressesIn(list) {
			all = append(all, strings.ToLower(address))
		}
	}
	return withoutRepeats(all)
}

// addressesIn returns the recipients in a list, without their names. A webhook's receiver
// may accept a list that is no valid header, so such a list is searched for addresses.
func addressesIn(list string) []string {
	var addresses []string
	if parsed, err := mail.ParseAddressList(list); err == nil {
		for _, entry := range parsed {
			addresses = append(addresses, entry.Address)
		}
		return addresses
	}

	endsEntry := func(r rune) bool { return r == ',' || r == ';' || r == '\n' }
	endsWord := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`<>()[]":`, r) }
	for entry := range strings.FieldsFuncSeq(list, endsEntry) {
		entry = strings.TrimSpace(entry)
		if entry != "" && !strings.Contains(entry, "@") {
			addresses = append(addresses, entry) // a phone number or a chat's name
		}
		for word := range strings.FieldsFuncSeq(entry, endsWord) {
			if strings.Contains(word, "@") {
				addresses = append(addresses, strings.Trim(word, "'."))
			}
		}
	}
	return addresses
}

// withoutRepeats keeps the first of the addresses that differ only in case.
func withoutRepeats(addresses []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, address := range addresses {
		lower := strings.ToLower(address)
		if !seen[lower] {
			kept = append(kept, address)
			seen[lower] = true
		}
	}
	return kept
}
