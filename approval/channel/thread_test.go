package channel

import (
	"bytes"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"

	"github.com/nightjar-cron/nightjar/jobs"
)

// mailed sends a draft through a mail channel with more settings, and returns what arrived.
func mailed(t *testing.T, more string, d jobs.Draft) (Config, delivery, mail.Header) {
	t.Helper()
	settings, home, inbox := mailServer(t, tlsNone, sasl.Plain)
	c := channel(t, settings+more)
	_ = try(t, c, home, d, nil)

	got := <-inbox
	message, err := mail.ReadMessage(bytes.NewReader(got.text))
	if err != nil {
		t.Fatal(err)
	}
	return c, got, message.Header
}

func TestAHiddenCopyIsInNoHeader(t *testing.T) {
	_, got, _ := mailed(t, `bcc: ["CRM <log@crm.example.com>", LEAD@example.com]`, draft())
	if want := []string{"lead@example.com", "log@crm.example.com"}; !slices.Equal(got.to, want) {
		t.Errorf("the envelope has %v, want %v", got.to, want)
	}
	if bytes.Contains(got.text, []byte("crm.example.com")) {
		t.Errorf("the mail shows the hidden address:\n%s", got.text)
	}
}

func TestUnsubscribe(t *testing.T) {
	for written, want := range map[string]string{
		"mailto:stop@example.com?subject=stop": "<mailto:stop@example.com?subject=stop>",
		"stop@example.com":                     "<mailto:stop@example.com>",
		"<https://example.com/stop>":           "<https://example.com/stop>",
	} {
		_, _, header := mailed(t, fmt.Sprintf("unsubscribe: %q", written), draft())
		if got := header.Get("List-Unsubscribe"); got != want {
			t.Errorf("%s gave %q, want %q", written, got, want)
		}
	}

	for _, bad := range []string{`unsubscribe: stop`, `unsubscribe: "mailto:a@b.c\r\nBcc: x@y.z"`, `unsubscribe: "https://a.b/{{to}}"`, `bcc: [nobody]`} {
		key, _, _ := strings.Cut(bad, ":")
		_, err := decode("type: email\nhost: a.example\nfrom: a@example.com\n" + bad)
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestTheCallerKnowsTheMessageID(t *testing.T) {
	c, _, header := mailed(t, "", draft())
	sent := header.Get("Message-Id")
	if known := c.MessageID("d1"); known != sent {
		t.Errorf("the caller is told %q, and the mail has %q", known, sent)
	}
	if id, ok := DraftID(sent); !ok || id != "d1" {
		t.Errorf("%s names the draft %q", sent, id)
	}
	if id, ok := DraftID("<d1@example.com>"); ok {
		t.Errorf("another program's id names the draft %q", id)
	}
	if id := channel(t, "type: file\npath: a").MessageID("d1"); id != "" {
		t.Errorf("a file channel has the Message-ID %q", id)
	}
}

func TestReferences(t *testing.T) {
	d := draft()
	d.References = []string{"<a@x>", "c@x", "bad\r\nBcc: y@x", "<b@x>", "a@x"}
	d.InReplyTo = "<c@x>"
	_, _, header := mailed(t, "", d)
	if got := header.Get("References"); got != "<a@x> <b@x> <c@x>" {
		t.Errorf("References is %q", got)
	}
	if got := header.Get("In-Reply-To"); got != "<c@x>" {
		t.Errorf("In-Reply-To is %q", got)
	}

	for i := range 500 {
		d.References = append(d.References, fmt.Sprintf("<%d@x>", i))
	}
	_, _, header = mailed(t, "", d)
	long := strings.Fields(header.Get("References"))
	if len(long) != maxReferences || long[0] != "<a@x>" || long[len(long)-2] != "<499@x>" {
		t.Errorf("a long thread has the References %v", long)
	}
}

func TestRecipients(t *testing.T) {
	mailChannel := channel(t, "type: email\nhost: a.example\nfrom: a@example.com\n"+"to: [ops@example.com]\nbcc: [log@example.com]")
	hook := channel(t, "type: webhook\nurl: https://example.com\nwindow: 09:00-17:00\nslots: 0 9 * * *\ntimezone: UTC")
	for _, test := range []struct {
		channel  Config
		to, want string
	}{
		{mailChannel, `"Silva, Ana" <Ana@Example.com>, ana@example.com`, "ana@example.com|log@example.com"},
		{mailChannel, " ", "ops@example.com|log@example.com"},
		{hook, "Ana Silva ana@example.com; mailto:bo@example.com", "ana@example.com|bo@example.com"},
		{hook, "+1 555 0100, #sales", "+1 555 0100|#sales"},
		{hook, "", ""},
	} {
		if got := strings.Join(test.channel.Recipients(test.to), "|"); got != test.want {
			t.Errorf("%q reaches %q, want %q", test.to, got, test.want)
		}
	}
}
