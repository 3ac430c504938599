package main

import (
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
)

// untracedNote names the figures, links and addresses in a draft that the model
// may have made up. It is empty if there are none.
func untracedNote(d jobs.Draft) string {
	if len(d.Untraced) == 0 {
		return ""
	}
	// Quoted, since a figure can hold a comma.
	return flat(`no source for "` + strings.Join(d.Untraced, `", "`) + `"`)
}

// untracedTag is the short form of untracedNote, to stand before a draft's gist in a list.
func untracedTag(d jobs.Draft) string {
	if len(d.Untraced) == 0 {
		return ""
	}
	return fmt.Sprintf("[%d untraced] ", len(d.Untraced))
}

// warnOfUntraced is for drafts that are approved without being shown.
func (a *app) warnOfUntraced(drafts []jobs.Draft) {
	for _, d := range drafts {
		if note := untracedNote(d); note != "" {
			a.tell("warn", fmt.Sprintf("draft %s (%s) has %s", shortID(d.ID), destination(d), note))
		}
	}
}

// destination is a draft's channel and, if it has one, its recipient.
func destination(d jobs.Draft) string {
	return flat(d.Channel + " " + d.To)
}
