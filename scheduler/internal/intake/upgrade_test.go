package intake

import (
	"testing"

	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func TestAReadersDifferenceIsToldFromAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		kind, path, before, now string
		same                    bool
	}{
		"a page without its menu":        {input.Document, "a.html", "Home Shop\nOwls hunt.\nImprint", "Owls hunt.", true},
		"a page with a new sentence":     {input.Document, "a.html", "Owls hunt.", "Owls hunt. Swifts too.", false},
		"Markdown that lost a sentence":  {input.Document, "a.md", "Owls hunt. Swifts too.", "Owls hunt.", false},
		"an entry without its tags":      {input.Feed, "a.xml", "<b>Owls</b> &amp; swifts", "Owls & swifts", true},
		"an entry that lost a word":      {input.Feed, "a.xml", "Owls do not hunt", "Owls do hunt", false},
		"a mail with its attachment":     {input.Mail, "a.eml", "See attached.", "See attached.\n\nAttachment a.pdf:\nHello", true},
		"another mail":                   {input.Mail, "a.eml", "See attached.", "Any news?", false},
		"a cell in its right encoding":   {input.Row, "a.csv", "£ucja", "Łucja", true},
		"a cell with a formula's result": {input.Row, "a.xlsx", "0", "ana@example.com", true},
		"a cell that was filled in":      {input.Row, "a.xlsx", "", "A demo, please", false},
		"a cell edited in Cyrillic":      {input.Row, "a.xlsx", "да", "не", false},
	} {
		with := func(text string) ledger.Input {
			return ledger.Input{Type: c.kind, Path: c.path, Fields: map[string]string{"text": text}}
		}
		if got := sameContent(with(c.before), with(c.now)); got != c.same {
			t.Errorf("%s: the same is %v", name, got)
		}
	}
}
