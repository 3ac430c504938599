// Package week plays the week of docs/crm-intake.md: the shipped job and the guide's
// settings, on a binary whose clock the test moves.
package week

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestMain(m *testing.M) { rig.Main(m, "fakeclock") }

const job = "crm-intake"

// team is a home, with the servers that it talks to.
type team struct {
	*rig.Home
	inbox  *rig.IMAP
	smtp   *rig.SMTP
	model  *rig.Model
	daemon *rig.Process

	killer       *rig.Killer
	killsEachDay int // each time that the clock is moved
	doubts       int // drafts that were unknown

	mu      sync.Mutex
	shift   time.Duration
	arrived map[string]time.Time // by Message-ID, on the moved clock
}

func newTeam(t *testing.T, seed uint64, kills int) *team {
	w := &team{inbox: rig.NewIMAP(t), killer: rig.NewKiller(seed), killsEachDay: kills, arrived: map[string]time.Time{}}
	w.smtp = rig.NewSMTP(t, w.noteArrival)
	w.model = rig.NewModel(t, func(r rig.Request) rig.Reply {
		w.killer.Sign()
		return salesperson(r)
	})

	settings := rig.Recipe(t, "crm-intake.md", "timezone: ")
	settings = strings.Replace(settings, "host: smtp.example.com", fmt.Sprintf("host: 127.0.0.1\n    port: %d", w.smtp.Port), 1)
	settings = regexp.MustCompile(`(?m)^ +(username|password_env):.*\n`).ReplaceAllString(settings, "")
	w.Home = rig.NewHome(t,
		"config.yaml", w.model.Config()+"server: {listen: \"127.0.0.1:0\"}\n"+settings,
		".env", w.inbox.Env()+"NIGHTJAR_TOKEN="+token("operator")+"\nANA_TOKEN="+token("ana")+"\nBEN_TOKEN="+token("ben")+"\n")
	w.Must("init", "--example", job)

	const file = "jobs/" + job + ".yaml"
	text := strings.Replace(w.Read(file), "# remind:", "remind:", 1)
	text = regexp.MustCompile(`# imap: .*`).ReplaceAllLiteralString(text, "imap: "+w.inbox.Config())
	w.Write(file, strings.Replace(text, "files: inbox/*", "files: inbox/sheet.csv", 1))
	return w
}

func token(name string) string { return name + "-" + strings.Repeat("0123456789", 4) }

func (w *team) noteArrival(m rig.Mail) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrived[m.Header.Get("Message-ID")] = time.Now().Add(w.shift)
	w.killer.Sign()
}

// on is a time of the week, such as "Thu 06:00". Summer time begins on its Sunday. It
// lies in the past, since Dovecot lets no mail arrive in the future.
func on(when string) time.Time {
	zone, _ := time.LoadLocation("Europe/Berlin")
	clock, _ := time.Parse("15:04", when[4:])
	day := 26 + slices.Index([]string{"Wed", "Thu", "Fri", "Sat", "Sun", "Mon", "Tue"}, when[:3])
	return time.Date(2025, time.March, day, clock.Hour(), clock.Minute(), 0, 0, zone)
}

// moveTo stops the daemon, and sets the clock to just before a time.
func (w *team) moveTo(at time.Time) {
	if w.daemon != nil {
		w.daemon.Stop()
		w.daemon = nil
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.shift = time.Until(at) - 200*time.Millisecond
	w.Write("clock-shift", w.shift.String())
}

// serve starts a daemon that lasts, after some that are killed.
func (w *team) serve(kills int) {
	if w.daemon != nil {
		w.daemon.Kill()
		w.killer.Kills++
	}
	for range kills {
		w.killer.Strike(w.Home, 2, 400*time.Millisecond)
	}
	w.daemon = w.Daemon()
}

// night plays the job's run, and then sees to any item that a killed run left.
func (w *team) night(at time.Time, kills int) {
	w.T.Helper()
	w.moveTo(at)
	w.serve(kills)

	rig.Until(w.T, "the run of "+at.String()+" has ended well", func() bool {
		runs := w.Runs(job)
		return len(runs) > 0 && !runs[0].StartedAt.Before(at) && (runs[0].Status == jobs.OK || runs[0].Status == jobs.Skipped)
	})
}

// officeOpens lets the approved mails leave. A reviewer settles each that a kill left
// unknown, by looking at the mail server.
func (w *team) officeOpens(when string) {
	w.T.Helper()
	w.moveTo(on(when))
	w.serve(w.killsEachDay)

	rig.Until(w.T, "the approved mails have left", func() bool {
		open := w.drafts("", jobs.DraftApproved, jobs.DraftSending, jobs.DraftUnknown)
		for _, d := range open {
			if d.Status != jobs.DraftUnknown {
				continue
			}
			w.doubts++
			action := "retry"
			if slices.ContainsFunc(w.smtp.Mails(), func(m rig.Mail) bool { return strings.Contains(m.Header.Get("Message-ID"), d.ID) }) {
				action = "arrived"
			}
			w.decide("ana", action, d, rig.Args{})
		}
		return len(open) == 0
	})
}

// drafts lists the follow-ups with some statuses, to one lead or to all.
func (w *team) drafts(lead string, statuses ...jobs.DraftStatus) []jobs.Draft {
	return slices.DeleteFunc(w.Drafts(), func(d jobs.Draft) bool {
		return d.Channel != "followup" || lead != "" && d.To != address(lead) || !slices.Contains(statuses, d.Status)
	})
}

func (w *team) only(lead string, status jobs.DraftStatus) jobs.Draft {
	w.T.Helper()
	found := w.drafts(lead, status)
	if len(found) != 1 {
		w.T.Fatalf("%s has %d drafts that are %s, want 1:\n%s", lead, len(found), status, w.Must("outbox", "list", "--all"))
	}
	return found[0]
}

// decide is a reviewer's click on the dashboard.
func (w *team) decide(reviewer, action string, d jobs.Draft, body rig.Args) {
	w.T.Helper()
	w.daemon.Await("the dashboard is at")
	site := regexp.MustCompile(`the dashboard is at (\S+)`).FindStringSubmatch(w.daemon.Output())[1]
	text, _ := json.Marshal(body)

	request, _ := http.NewRequestWithContext(w.T.Context(), http.MethodPost, site+"/api/v1/outbox/"+d.ID+"/"+action, bytes.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+token(reviewer))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.T.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		w.T.Fatalf("%s cannot %s the draft to %s: %s %s", reviewer, action, d.To, response.Status, answer)
	}
}

func address(lead string) string { return lead + "@leads.example.com" }

// writes puts a lead's mail into the mailbox.
func (w *team) writes(when, lead, text string, headers ...string) {
	at := on(when)
	headers = append(headers, "From: "+address(lead), "To: sales@example.com", "Subject: Shift planning",
		"Date: "+at.Format(time.RFC1123Z), fmt.Sprintf("Message-ID: <%s.%s@leads.example.com>", lead, when[:3]))
	w.inbox.Deliver(at, strings.Join(headers, "\r\n")+"\r\n\r\n"+text+"\r\n")
}

// bounces has a mail server return one of our mails.
func (w *team) bounces(when string, sent rig.Mail) {
	report := fmt.Sprintf(`From: MAILER-DAEMON@mx.example.com
To: sales@example.com
Subject: Undelivered Mail Returned to Sender
Date: %s
Message-ID: <bounce@mx.example.com>
MIME-Version: 1.0
Content-Type: multipart/report; report-type=delivery-status; boundary=part

--part
Content-Type: text/plain

Your message could not be delivered.
--part
Content-Type: message/delivery-status

Reporting-MTA: dns; mx.example.com

Final-Recipient: rfc822; %s
Action: failed
Status: 5.1.1

--part
Content-Type: text/rfc822-headers

Message-ID: %s

--part--
`, on(when).Format(time.RFC1123Z), sent.To[0], sent.Header.Get("Message-ID"))
	w.inbox.Deliver(on(when), strings.ReplaceAll(report, "\n", "\r\n"))
}

func (w *team) mailsTo(lead string) []rig.Mail {
	return slices.DeleteFunc(w.smtp.Mails(), func(m rig.Mail) bool { return !slices.Contains(m.To, address(lead)) })
}

// salesperson is the model. An item's own fields start a line, and those of its history do not.
func salesperson(r rig.Request) rig.Reply {
	result := rig.Args{"email": r.Field("email") + r.Field("reply_address"), "first_name": "", "last_name": "", "company": "", "phone": "",
		"reasons": "As they wrote.", "score": 80, "tier": "hot", "subject": "Re: Shift planning", "follow_up": "A long answer."}

	switch told := r.User(); {
	case strings.Contains(told, "Write a reminder"):
		result["follow_up"] = "A reminder."
	case strings.Contains(told, "Make it short"):
		result["follow_up"] = "A short answer."
	case strings.Contains(told, "Please unsubscribe me"):
		result["unsubscribe"] = true
	case r.Field("auto_submitted") != "":
		result["tier"] = "spam"
	case strings.Contains(told, "I will call you"):
		result["follow_up"] = ""
	}
	return rig.Use("submit_result", result)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
