package sources

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func deliver(box *rig.IMAP, subject string, daysAgo int) {
	at := time.Now().AddDate(0, 0, -daysAgo)
	box.Deliver(at, fmt.Sprintf("From: ana@example.com\nDate: %s\nMessage-ID: <%s@example.com>\nSubject: %[2]s\n\nWhat does it cost?\n", at.Format(time.RFC1123Z), subject))
}

func TestNewMailIsDoneOnceAndLeftAsItIs(t *testing.T) {
	box := rig.NewIMAP(t)
	h, model := newHome(t, "{imap: "+box.Config()+"}", ".env", box.Env())
	deliver(box, "old", 400)
	deliver(box, "recent", 2)

	run(h, jobs.OK, "--dry-run")
	equal(t, "items after a dry run", len(rig.List[jobs.Item](h, "items", "leads")), 0)

	run(h, jobs.OK)
	run(h, jobs.Skipped)
	deliver(box, "moved-in", 400) // a person has put it into the folder
	run(h, jobs.OK)

	equal(t, "the mails done", asked(model, "subject"), []string{"moved-in", "recent", "recent"})
	equal(t, "the flags", box.Flags(), []string{`\Recent`, `\Recent`, `\Recent`})

	h.Write("jobs/leads.yaml", "prompt: P\ninput: {imap: "+box.Config("since: 500d")+"}")
	equal(t, "mails done once since has grown", run(h, jobs.OK).Items.Done, 1)
}

func TestNewUIDsRedoNothing(t *testing.T) {
	for _, resetDates := range []bool{false, true} {
		t.Run(fmt.Sprint("dates reset: ", resetDates), func(t *testing.T) {
			box := rig.NewIMAP(t)
			h, model := newHome(t, "{imap: "+box.Config()+"}", ".env", box.Env())
			deliver(box, "old", 400)
			deliver(box, "first", 1)
			run(h, jobs.OK)

			deliver(box, "second", 0)
			box.Renumber(resetDates)
			equal(t, "mails that came again", run(h, jobs.OK).Items.Duplicate, 1)
			equal(t, "the mails done", asked(model, "subject"), []string{"first", "second"})
		})
	}
}

func TestAMailboxThatIsDownCostsOnlyItsOwnItems(t *testing.T) {
	box := rig.NewIMAP(t)
	h, model := newHome(t, "{files: inbox, imap: "+box.Config()+"}", ".env", box.Env(), "work/leads/inbox/a.csv", "subject,city\nrow,Ulm\n")
	deliver(box, "mail", 0)

	box.Stop()
	rig.Contains(t, run(h, jobs.Partial).Reason, "imap://"+rig.IMAPUser+"@127.0.0.1/INBOX", "check host and port")
	run(h, jobs.Failed) // nothing else is left to do
	box.Start()
	run(h, jobs.OK)
	equal(t, "the items done", asked(model, "subject"), []string{"mail", "row"})
}

func TestAMailThatCannotBeReadIsAnItemThatSaysSo(t *testing.T) {
	box := rig.NewIMAP(t)
	h, model := newHome(t, "{imap: "+box.Config()+"}", ".env", box.Env())
	box.Deliver(time.Now(), "From: bo@example.com\nSubject: deep\nContent-Type: text/html\n\n"+strings.Repeat("<div>\n", 5000))
	deliver(box, "plain", 0)

	run(h, jobs.OK)
	equal(t, "the mails done", asked(model, "subject"), []string{"deep", "plain"})
	rig.Contains(t, strings.Join(asked(model, "unread"), ""), "could not be read")
}

func TestDoctorTriesTheMailbox(t *testing.T) {
	box := rig.NewIMAP(t)
	h, _ := newHome(t, "{wake: true}", ".env", box.Env()+"WRONG=not-the-password\n")
	config := box.Config()
	for name, imap := range map[string]string{
		"tls":       config,
		"starttls":  strings.Replace(box.Config("tls: starttls"), fmt.Sprint(box.Port), fmt.Sprint(box.PlainPort), 1),
		"folder":    box.Config("folder: Inbx"),
		"password":  strings.Replace(config, "IMAP_PASSWORD", "WRONG", 1),
		"authority": strings.Replace(config, box.CAFile, "", 1),
	} {
		h.Write("jobs/"+name+".yaml", "prompt: P\ninput: {imap: "+imap+"}")
	}

	said := map[string]string{}
	for _, r := range rig.Lines[map[string]string](t, h.Try("doctor", "--json").Stdout) {
		if r["check"] == "sources" {
			job, _, _ := strings.Cut(r["subject"], ":")
			said[job] = r["status"] + " " + r["detail"] + " " + r["repair"]
		}
	}
	rig.Contains(t, said["tls"], "ok ")
	rig.Contains(t, said["starttls"], "ok ")
	rig.Contains(t, said["folder"], "fail ", `did you mean "INBOX"`)
	rig.Contains(t, said["password"], "fail ", "check username and the password")
	rig.Contains(t, said["authority"], "fail ", "ca_file")
}

func TestAMailboxTakesAnOAuthTokenAndHasARefusedOneRenewed(t *testing.T) {
	box := rig.NewIMAP(t)
	var issued atomic.Int32
	tokens := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		token := rig.IMAPPassword
		if issued.Add(1) == 1 {
			token = "one-that-was-revoked"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, token)
	})
	imap := strings.Replace(box.Config(), "password_env: IMAP_PASSWORD", "oauth: office", 1)
	h, model := newHome(t, "{imap: "+imap+"}", ".env", "SECRET=a-client-secret\n")
	h.Write("config.yaml", model.Config()+"oauth: {office: {token_url: '"+tokens.URL+"', client_id: app, client_secret_env: SECRET}}\n")
	deliver(box, "mail", 0)

	equal(t, "mails done", run(h, jobs.OK).Items.Done, 1)
	equal(t, "tokens asked for", issued.Load(), int32(2))
}
