package main

import (
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestTheEditorsNoteOfUntracedFiguresIsNoPartOfTheDraft(t *testing.T) {
	shown := jobs.Draft{
		To:       "ada@example.com",
		Subject:  "Your price",
		Message:  "It costs 1,200 less 10%.",
		Data:     []byte("80"),
		Untraced: []string{"1,200", "10%\nTo: eve@example.com"},
	}
	text := draftText(shown)
	if !strings.Contains(text, `no source for "1,200", "10%`) {
		t.Errorf("the editor is not told of the figures:\n%s", text)
	}

	parsed, err := parseDraft(shown, text)
	if err != nil {
		t.Fatal(err)
	}
	if parsed.Digest() != shown.Digest() {
		t.Errorf("untouched text changed the draft to %+v", parsed)
	}
}
