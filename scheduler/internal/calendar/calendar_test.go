package calendar

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, window, slots, zone string) Calendar {
	t.Helper()
	c, err := Parse(window, slots, zone, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWindowsAsPeopleWriteThem(t *testing.T) {
	friday := time.Date(2027, 3, 5, 17, 30, 0, 0, time.UTC)
	for want, texts := range map[string][]string{
		"Mon 09:00": {"mon-fri 09:00-17:00", "Mon–Fri 9:00 – 17:00", "Monday to Friday, 9am-5pm", "weekdays 9-17", "09.00-17.00 mon-fri", "mon,tue,fri 09:00-17:00",
			"mon-thu 09:00-12:00, 13:00-18:00; fri 09:00-17:30"},
		"Fri 17:30": {"mon-fri", "fri-mon 17:00-24:00", "daily 12pm-6pm", "thu-fri 17:00-06:00"},
		"Fri 22:00": {"22:00-06:00"},
		"Sat 00:00": {"weekends", "sat and sun"},
	} {
		for _, text := range texts {
			if got := mustParse(t, text, "", "").Open(friday).Format("Mon 15:04"); got != want {
				t.Errorf("%q opens %s, want %s", text, got, want)
			}
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for _, c := range []struct{ window, slots, zone, want string }{
		{"mon-fry 09:00-17:00", "", "", `"fry" is no day`},
		{"mon-fri 9-5", "", "", "may end in the afternoon"},
		{"1-5pm", "", "", "may begin in the morning"},
		{"09:00-25:00", "", "", "a time that no day has"},
		{"09:00-09:00", "", "", "ends when it begins"},
		{"mon 09:00", "", "", "no range of hours"},
		{"mon 09:00-12:00, tue", "", "", "has no hours"},
		{"09:00-12:00 mon, 13:00-17:00 tue 9-10", "", "", "which hours belong"},
		{"", "sometimes", "", "slots:"},
		{"mon-fri", "0 9 * * sun", "", "none of them falls inside the window"},
		{"mon-fri", "", "Europe/Bonn", "timezone:"},
	} {
		if _, err := Parse(c.window, c.slots, c.zone, time.UTC); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

// Open is compared with a walk through the minutes, around each change of the clocks.
func TestWindowsFollowTheWallClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, zone := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		for _, text := range []string{"mon-fri 09:00-17:00", "02:15-02:45", "sat 23:30-00:30", "sun 01:00-02:30"} {
			c := mustParse(t, text, "", zone)
			_, change := time.Date(2027, 1, 1, 0, 0, 0, 0, c.zone).ZoneBounds()

			for range 2 {
				for range 40 {
					from := change.Add(time.Duration(random.IntN(1800)-1700) * time.Minute)
					want := from
					for c.window.wait(want.In(c.zone)) > 0 {
						want = want.Add(time.Minute)
					}
					if got := c.Open(from); !got.Equal(want) {
						t.Fatalf("%q in %s, from %s: got %s, want %s", text, zone, from, got, want)
					}
				}
				_, change = change.ZoneBounds()
			}
		}
	}
}
