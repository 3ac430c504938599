package jobs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"unicode"
)

// maxKey is the longest key that is kept as it is. A longer one would not fit an index.
const maxKey = 500

// NormalKey is a key as the ledger holds it: case and outer spaces do not count.
func NormalKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// KeyOf returns the value that an item is known by. A placeholder such as N/A is no
// key, since it would make one item of everybody who has it.
func (in Input) KeyOf(fields map[string]string) string {
	for _, name := range in.Key {
		key := NormalKey(fields[name])
		switch {
		case len(key) > maxKey:
			return digest(key)
		case !placeholder(name, key):
			return key
		}
	}

	var all []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		// An empty column that a later export gains makes no new item.
		if fields[name] != "" {
			all = append(all, name, fields[name])
		}
	}
	return digest(all...)
}

// ContactOf returns who an item says that it is from, or "" if it does not say.
func (in Input) ContactOf(fields map[string]string) string {
	for _, name := range in.Contact {
		value := fields[name]
		if address, err := mail.ParseAddress(value); err == nil {
			value = address.Address
		}

		contact := NormalKey(value)
		if len(contact) <= maxKey && !placeholder(name, contact) {
			return contact
		}
	}
	return ""
}

// placeholderWords are what people and exports put where a value is missing, with
// all but their letters and digits removed.
var placeholderWords = strings.Fields(`na nan none null nil undefined unknown missing empty blank no tbd tba tbc x xx xxx xxxx value ref
	notavailable notapplicable notprovided notgiven notknown notset notspecified unspecified notfound nodata withheld redacted anonymous
	noemail nomail nophone noaddress ka kein keine keineangabe unbekannt nv ohne aucun inconnu nc nd ninguno desconocido nvt`)

// placeholder reports whether the value of a field says only that there is none.
func placeholder(field, value string) bool {
	mailbox, domain, isAddress := strings.Cut(value, "@")
	bare := lettersAndDigits(value)
	isMailField := strings.HasSuffix(field, "mail") || strings.HasSuffix(field, "mail_address")
	switch {
	case bare == "":
		return true
	case isAddress:
		// As in none@none.com, or noemail@ at any domain. Someone may really be na@firm.com.
		name, _, _ := strings.Cut(domain, ".")
		return isPlaceholderWord(mailbox) && (isPlaceholderWord(name) || strings.HasPrefix(mailbox, "no") && len(mailbox) > 2)
	case isMailField || strings.Contains(field, "phone"):
		return isPlaceholderWord(value) || strings.Trim(bare, "0") == ""
	case len(value) <= 2 && value == bare:
		return false // NO and NA are also countries, and X may be an id
	}
	return isPlaceholderWord(value)
}

func isPlaceholderWord(text string) bool {
	return slices.Contains(placeholderWords, lettersAndDigits(text))
}

func lettersAndDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// Version identifies the values of the watched fields, whatever their spacing.
// It is empty when they have none.
func (in Input) Version(fields map[string]string) string {
	var all []string
	for _, name := range in.Watch {
		if words := strings.Fields(fields[name]); len(words) > 0 {
			all = append(all, name, strings.Join(words, " "))
		}
	}
	if all == nil {
		return ""
	}
	return digest(all...)
}

// ItemID names an item's folder: readable, safe in a path, and its own.
func ItemID(key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	slug := strings.Join(words, "-")
	return strings.TrimLeft(strings.TrimRight(slug[:min(len(slug), 32)], "-")+"-"+digest(key)[:12], "-")
}

func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}
