package intake

import (
	"html"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// The release with ledger format 1 had other readers, which gave slightly different text
// and fewer fields. Hashed keys and watch depend on both, so what it stored would look
// new or changed. This file recognises those items by what no reader changes.

// format1Items finds the items of one job that ledger format 1 stored.
type format1Items struct {
	Intake
	keys map[string][]string // by identity; nil until it is first needed
}

// recognise gives a found item the key that it was stored under, and marks it as Reread,
// if only the reader makes the two differ.
func (f *format1Items) recognise(found *Found) error {
	if !f.readerMatters(found.Input) {
		return nil
	}
	if err := f.load(); err != nil || len(f.keys) == 0 {
		return err
	}

	var keys []string
	for _, identity := range identities(found.Source, found.Input) {
		keys = append(keys, f.keys[identity]...)
	}
	if len(keys) == 0 && found.Input.Type != input.Mail {
		return nil
	}

	_, err := ledger.Read(f.Set.Ledger, func(r *ledger.Reader) bool {
		for _, key := range keys {
			stored, _ := r.Item(f.Job.Name, key)
			// Another input.key still makes other items.
			sameRule := stored.Input.Reread || f.Job.Input.KeyOf(stored.Fields) == key
			if sameRule && sameContent(stored.Input, found.Input) {
				found.Key = key
				found.Reread = !maps.Equal(stored.Fields, found.Input.Fields)
				return true
			}
		}

		stored, known := r.Item(f.Job.Name, found.Key)
		if known && stored.ReceivedAt.IsZero() && isEarlierMail(found.Input, stored.Input) {
			// An item has its own version on record only if it has had others.
			found.Superseded = r.HasVersion(stored.Job, stored.Key, f.Job.Input.Version(stored.Fields))
		}
		return false
	})
	return err
}

// adopt gives a recognised item today's fields and their hash, and no new work.
func (in Intake) adopt(tx *ledger.Tx, found Found) {
	it, _ := tx.Item(in.Job.Name, found.Key)
	rules := in.Job.Input
	if tx.HasVersion(it.Job, it.Key, rules.Version(it.Fields)) {
		tx.AddVersion(it.Job, it.Key, rules.Version(found.Input.Fields))
	}

	if found.Reread {
		it.Source = found.Source
		it.Input = found.Input
		it.Input.Reread = true
		tx.SetInput(it)
	}
}

// readerMatters spares the rows of CSV and JSON, which are many and are read as they were.
func (f *format1Items) readerMatters(item ledger.Input) bool {
	switch item.Type {
	case input.Voice:
		return false
	case input.Row:
		isWorkbook := strings.HasPrefix(strings.ToLower(path.Ext(item.Path)), ".xls")
		return item.Path != "" && (isWorkbook || f.Job.Input.Encoding != "")
	}
	return true
}

func (f *format1Items) load() (err error) {
	if f.keys != nil {
		return nil
	}

	f.keys, err = ledger.Read(f.Set.Ledger, func(r *ledger.Reader) map[string][]string {
		keys := map[string][]string{}
		for it := range r.Items(ledger.ItemQuery{Job: f.Job.Name, Format1: true}) {
			if !f.readerMatters(it.Input) {
				continue
			}
			for _, identity := range identities(it.Source, it.Input) {
				keys[identity] = append(keys[identity], it.Key)
			}
		}
		return keys
	})
	return err
}

// identities lists what is stable about an item.
func identities(source string, item ledger.Input) []string {
	fields := item.Fields
	var values []string
	switch {
	case item.Type == input.Mail && fields["message_id"] != "":
		values = []string{fields["message_id"]}
	case item.Type == input.Mail:
		values = []string{source, fields["reply_address"] + " " + wallTime(fields["date"])} // a Maildir renames its files
	case item.Type == input.Feed && fields["id"] == "":
		values = []string{"title " + strings.Join(words(fields["title"]), "")}
	case item.Type == input.Feed:
		values = []string{fields["id"], fields["link"]}
	default:
		values = []string{source}
	}

	var all []string
	for _, value := range slices.Compact(values) {
		if value != "" {
			all = append(all, item.Type+" "+value)
		}
	}
	return all
}

// wallTime cuts the zone off a date. The old reader took zones such as EDT for UTC.
func wallTime(date string) string { return date[:min(len(date), len("2006-01-02T15:04:05"))] }

// sameContent tells a difference of the readers from an edit, which is still new work.
func sameContent(stored, found ledger.Input) bool {
	before, now := stored.Fields, found.Fields
	switch {
	case stored.Reread:
		return maps.Equal(before, now) // today's reader made both
	case found.Type == input.Mail && now["message_id"] != "":
		// A mail does not change, but some senders give all of theirs one id.
		return wallTime(before["date"]) == wallTime(now["date"]) && !sharesOnlyID(before, now)
	case found.Type == input.Mail:
		sameHeaders := now["date"] != "" && wallTime(before["date"]) == wallTime(now["date"]) && before["subject"] == now["subject"]
		return stored.Path == found.Path && sameHeaders || startsAlike(before["text"], now["text"])
	case found.Type == input.Feed:
		sameEntry := before["link"] == now["link"] || before["link"] == "" || strings.HasSuffix(now["link"], before["link"])
		return sameEntry && sameWords(before["title"], now["title"]) && sameWords(before["text"], now["text"])
	case found.Type == input.Document && !isPlainTextFile(found.Path):
		return hasAllWords(before["text"], now["text"]) // a page loses its menus and sidebars
	}

	for name, value := range now {
		if !sameValue(before[name], value) {
			return false
		}
	}
	return true
}

// sharesOnlyID reports two mails that plainly come from different people.
func sharesOnlyID(a, b map[string]string) bool {
	return a["reply_address"] != "" && !strings.EqualFold(a["reply_address"], b["reply_address"]) && !startsAlike(a["text"], b["text"])
}

// startsAlike reports a mail's text that is the stored one, perhaps with attachments after it.
func startsAlike(stored, found string) bool {
	body, _, _ := strings.Cut("\n\n"+found, "\n\nAttachment ")
	return sameWords(stored, body)
}

// isEarlierMail reports a mail that came before the stored one. Of mails that share a key,
// format 1 kept the last, and of the others only a hash of the old reader's text.
func isEarlierMail(found, stored ledger.Input) bool {
	foundAt, foundErr := time.Parse(time.RFC3339, found.Fields["date"])
	storedAt, storedErr := time.Parse(time.RFC3339, stored.Fields["date"])
	return stored.Type == input.Mail && foundErr == nil && storedErr == nil && foundAt.Before(storedAt)
}

func isPlainTextFile(name string) bool {
	return slices.Contains([]string{".md", ".markdown", ".mdx", ".txt", ".docx"}, strings.ToLower(path.Ext(name)))
}

// sameValue allows for a formula that was read as 0, for the T in a date, and for text that was read as
// Windows-1252 before the job named its encoding.
func sameValue(before, now string) bool {
	if before == now || before == strings.Replace(now, "T", " ", 1) || before == "0" && strings.ContainsFunc(now, unicode.IsLetter) {
		return true
	}

	hideAccents := func(r rune) rune { return min(r, unicode.MaxASCII+1) }
	_, beforeErr := charmap.Windows1252.NewEncoder().String(strings.ReplaceAll(before, "\uFFFD", ""))
	_, nowErr := charmap.Windows1252.NewEncoder().String(now)
	return beforeErr == nil && nowErr != nil && strings.Map(hideAccents, before) == strings.Map(hideAccents, now)
}

var htmlTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`</?[a-zA-Z][^<>]*>`) })

// words splits a text, without any markup that a reader left in it.
func words(text string) []string {
	text = html.UnescapeString(htmlTag().ReplaceAllString(text, " "))
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// sameWords also takes a stored text that is empty, as where the old reader found none.
func sameWords(stored, found string) bool {
	return stored == "" || sameValue(stored, found) || strings.Join(words(stored), "") == strings.Join(words(found), "")
}

// hasAllWords reports whether found has no word that stored lacks. The readers set
// spaces differently, so a word may be part of a longer one.
func hasAllWords(stored, found string) bool {
	rest := strings.Join(words(stored), "")
	for _, word := range words(found) {
		_, after, has := strings.Cut(rest, word)
		if !has {
			return false
		}
		rest = after
	}
	return true
}
