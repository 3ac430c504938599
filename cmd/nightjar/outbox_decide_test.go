package main

import (
	"testing"
	"time"
)

func TestFutureTime(t *testing.T) {
	now := time.Date(2027, 3, 1, 10, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"11:30":                "2027-03-01T11:30:00+01:00",
		"9:00":                 "2027-03-02T09:00:00+01:00",
		"2h":                   "2027-03-01T12:00:00+01:00",
		"2027-03-05 08:00":     "2027-03-05T08:00:00+01:00",
		"2027-03-05T08:00:00Z": "2027-03-05T08:00:00Z",
	} {
		if got, err := futureTime(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	if got, err := futureTime("9", now); err == nil {
		t.Errorf("a bare number was read as %v", got)
	}
}
