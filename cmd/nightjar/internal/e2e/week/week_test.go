package week

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

var weeks = flag.Int("weeks", 1, "how many weeks TestAWeekWithKills plays, each with its own seed")

func TestAWeek(t *testing.T) {
	t.Parallel()
	play(t, newTeam(t, 0, 0))
}

func TestAWeekWithKills(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*weeks) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newTeam(t, seed, 3)
			play(t, w)
			t.Logf("%d kills, %d drafts unknown", w.killer.Kills, w.doubts)
		})
	}
}

func play(t *testing.T, w *team) {
	thursday(t, w)
	friday(t, w)
	monday(t, w)

	// Nothing more is due, however long we wait.
	w.night(on("Tue 02:30").AddDate(0, 0, 7), 0)
	equal(t, "drafts that wait a week later", len(w.drafts("", jobs.DraftHeld, jobs.DraftApproved)), 0)
	equal(t, "a mail was marked as read", strings.Contains(fmt.Sprint(w.inbox.Flags()), "Seen"), false)
	checkAllThatLeft(t, w)
}

func thursday(t *testing.T, w *team) {
	w.Write("work/"+job+"/inbox/sheet.csv", "Email,Message\n"+address("mara")+",What does it cost?\n")
	for _, lead := range []string{"mara", "nils", "theo", "uma", "vera"} {
		w.writes("Wed 15:00", lead, "Can it export hours?")
	}
	w.moveTo(on("Wed 18:00"))
	w.serve(0)
	w.night(on("Thu 02:30"), w.killsEachDay)
	equal(t, "follow-ups for five people, one of them in both sources", len(w.drafts("", jobs.DraftHeld)), 5)

	w.moveTo(on("Thu 06:00"))
	w.serve(0)
	for _, lead := range []string{"mara", "theo", "vera"} {
		w.decide("ana", "approve", w.only(lead, jobs.DraftHeld), rig.Args{})
	}
	equal(t, "when an approved mail will go", w.only("mara", jobs.DraftApproved).SendAt.Unix(), on("Thu 09:00").Unix())

	rejected := w.only("nils", jobs.DraftHeld)
	w.decide("ben", "reject", rejected, rig.Args{"reason": "Make it short.", "redraft": true})
	if w.killsEachDay > 0 {
		w.serve(2)
	}
	rig.Until(t, "the redraft is held", func() bool { return len(w.drafts("nils", jobs.DraftHeld)) > 0 })
	redraft := w.only("nils", jobs.DraftHeld)
	equal(t, "what the redraft replaces", redraft.Replaces, rejected.ID)
	w.decide("ben", "approve", redraft, rig.Args{})
	equal(t, "mails before office hours", len(w.smtp.Mails()), 0)

	w.officeOpens("Thu 09:00")
	equal(t, "mails on Thursday", len(w.smtp.Mails()), 4)

	w.moveTo(on("Thu 18:00"))
	w.serve(0)
	w.decide("ben", "approve", w.only("uma", jobs.DraftHeld), rig.Args{})
}

func friday(t *testing.T, w *team) {
	answering := func(lead string) string { return "In-Reply-To: " + w.mailsTo(lead)[0].Header.Get("Message-ID") }
	w.bounces("Thu 09:05", w.mailsTo("vera")[0])
	w.writes("Thu 09:10", "nils", "I am away until April.", answering("nils"), "Auto-Submitted: auto-replied")
	w.writes("Thu 11:00", "theo.at.home", "Thanks, I will call you.", answering("theo"))
	w.writes("Thu 21:00", "uma", "Please unsubscribe me.")
	w.night(on("Fri 02:30"), w.killsEachDay)

	rig.Contains(t, w.only("uma", jobs.DraftRejected).Reason, "suppress")
	report := w.Try("report", "--since", on("Thu 18:00").Format(time.RFC3339)).Stdout
	rig.Contains(t, report, address("uma")+" was suppressed", address("vera")+" was suppressed")
	sawOurMail := slices.ContainsFunc(w.model.Requests(), func(r rig.Request) bool {
		return strings.Contains(r.User(), "I will call you") && strings.Contains(r.User(), "A long answer.")
	})
	equal(t, "a reply from another address was read with what we sent", sawOurMail, true)

	w.officeOpens("Fri 09:00")
	equal(t, "mails by Friday", len(w.smtp.Mails()), 4)
}

func monday(t *testing.T, w *team) {
	w.night(on("Sat 02:30"), 0)
	w.night(on("Sun 03:00"), 0) // this night has no 02:30
	equal(t, "reminders before three days have passed", len(w.drafts("", jobs.DraftHeld)), 0)

	w.night(on("Mon 02:30"), w.killsEachDay)
	equal(t, "reminders", len(w.drafts("", jobs.DraftHeld)), 2)
	w.decide("ana", "approve", w.only("mara", jobs.DraftHeld), rig.Args{})
	w.decide("ben", "approve", w.only("nils", jobs.DraftHeld), rig.Args{})
	w.officeOpens("Mon 09:00")

	for _, lead := range []string{"mara", "nils"} {
		mails := w.mailsTo(lead)
		first := mails[0].Header.Get("Message-ID")
		reminder := mails[len(mails)-1].Header
		equal(t, "what the reminder answers", reminder.Get("In-Reply-To"), first)
		equal(t, "its thread", reminder.Get("References"), strings.TrimSpace(mails[0].Header.Get("References")+" "+first))
	}
	equal(t, "the thread of an answer to a mail", w.mailsTo("nils")[0].Header.Get("References"), "<nils.Wed@leads.example.com>")
}

func checkAllThatLeft(t *testing.T, w *team) {
	var got []string
	for _, m := range w.smtp.Mails() {
		id := m.Header.Get("Message-ID")
		at := w.arrived[id].In(on("Mon 09:00").Location())
		lead, _, _ := strings.Cut(m.To[0], "@")
		got = append(got, fmt.Sprintf("%s %s, %s", lead, at.Truncate(time.Hour).Format("Mon 15:04"), strings.TrimSpace(m.Body)))
		equal(t, "List-Unsubscribe", m.Header.Get("List-Unsubscribe"), "<mailto:sales@example.com?subject=unsubscribe>")
	}
	slices.Sort(got)
	equal(t, "all mails", strings.Join(got, "\n"), `mara Mon 09:00, A reminder.
mara Thu 09:00, A long answer.
nils Mon 09:00, A reminder.
nils Thu 09:00, A short answer.
theo Thu 09:00, A long answer.
vera Thu 09:00, A long answer.`)

	for _, d := range w.drafts("", jobs.DraftSent) {
		approved := slices.ContainsFunc(d.History, func(e jobs.DraftEvent) bool { return e.Action == "approve" && (e.By == "ana" || e.By == "ben") })
		equal(t, "a reviewer approved the mail to "+d.To, approved, true)
	}
	equal(t, "CRM updates, which nobody approved", w.Read("sent/crm.jsonl"), "")
}
