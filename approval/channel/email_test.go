package channel

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/nightjar-cron/nightjar/jobs"
)

// delivery is one SMTP session. Its recipient's name chooses a fault.
type delivery struct {
	conn      *smtp.Conn
	inbox     chan<- delivery
	mechanism string

	user, from string
	to         []string
	text       []byte
	encrypted  bool
}

func (d *delivery) Reset()                   {}
func (d *delivery) Logout() error            { return nil }
func (d *delivery) AuthMechanisms() []string { return []string{d.mechanism} }

func (d *delivery) Auth(mechanism string) (sasl.Server, error) {
	check := func(_, user, password string) error {
		if password != secret {
			return smtp.ErrAuthFailed
		}
		d.user = user
		return nil
	}
	if mechanism == sasl.Plain {
		return sasl.NewPlainServer(check), nil
	}
	return &loginServer{check: check}, nil
}

type loginServer struct {
	check   func(_, user, password string) error
	answers []string
}

func (s *loginServer) Next(response []byte) ([]byte, bool, error) {
	if s.answers = append(s.answers, string(response)); len(s.answers) < 3 {
		return []byte([]string{"Username:", "Password:"}[len(s.answers)-1]), false, nil
	}
	return nil, true, s.check("", s.answers[1], s.answers[2])
}

func (d *delivery) Mail(from string, _ *smtp.MailOptions) error {
	d.from = from
	_, d.encrypted = d.conn.TLSConnectionState()
	return nil
}

func (d *delivery) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch d.to = append(d.to, to); to {
	case "nobody@example.com":
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	case "early@example.com":
		return d.conn.Conn().Close()
	}
	return nil
}

func (d *delivery) Data(r io.Reader) (err error) {
	d.text, err = io.ReadAll(r)
	switch d.to[0] {
	case "later@example.com":
		return &smtp.SMTPError{Code: 451, Message: "greylisted"}
	case "late@example.com":
		return d.conn.Conn().Close()
	}
	d.inbox <- *d
	return err
}

// mailServer returns the settings that reach it, and a home that holds its certificate.
func mailServer(t *testing.T, mode, mechanism string) (settings, home string, inbox chan delivery) {
	t.Helper()
	lender := httptest.NewTLSServer(nil) // for its loopback certificate
	lender.Close()
	home, inbox = t.TempDir(), make(chan delivery, 10)
	if err := os.WriteFile(filepath.Join(home, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	s := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		return &delivery{conn: c, inbox: inbox, mechanism: mechanism}, nil
	}))
	s.ErrorLog = log.New(io.Discard, "", 0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	settings = fmt.Sprintf("type: email\nfrom: Sales Tëam <sales@example.com>\nhost: 127.0.0.1\nport: %d\n", listener.Addr().(*net.TCPAddr).Port)
	switch config := (&tls.Config{Certificates: lender.TLS.Certificates}); mode {
	case tlsStart:
		s.TLSConfig = config
	case tlsImplicit:
		listener = tls.NewListener(listener, config)
	}
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() { s.Close() })
	return settings, home, inbox
}

func TestMailWithTLSAndAuth(t *testing.T) {
	for mode, mechanism := range map[string]string{tlsStart: sasl.Plain, tlsImplicit: sasl.Login} {
		settings, home, inbox := mailServer(t, mode, mechanism)
		settings += "tls: " + mode + "\nusername: sales\n"
		d := draft()
		d.To, d.InReplyTo = "Léad <lead@example.com>, b@example.com", "<first@example.com>"
		d.Subject, d.Message = "Grüße\r\nBcc: x@example.net "+strings.Repeat("long ", 200)+"end", "é\n.\nMAIL FROM:<x>\n"+strings.Repeat("y", 3000)+"\n"
		_ = try(t, channel(t, settings+"password_env: SECRET"), home, d, ErrRefused)
		_ = try(t, channel(t, settings+"ca_file: ca.pem\npassword_env: WRONG"), home, d, ErrRefused)
		_ = try(t, channel(t, settings+"ca_file: ca.pem\npassword_env: SECRET"), home, d, nil)

		got := <-inbox
		if !got.encrypted || got.user != "sales" || got.from != "sales@example.com" || !slices.Equal(got.to, []string{"lead@example.com", "b@example.com"}) {
			t.Errorf("got %+v", got)
		}
		r, err := mail.CreateReader(bytes.NewReader(got.text))
		if err != nil {
			t.Fatal(err)
		}
		part, err := r.NextPart()
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(part.Body)
		subject, _ := r.Header.Subject()
		if h := r.Header; subject != strings.Replace(d.Subject, "\r\n", " ", 1) || h.Has("Bcc") || h.Has("Auto-Submitted") || h.Get("In-Reply-To") != d.InReplyTo ||
			h.Get("References") != d.InReplyTo || strings.ReplaceAll(string(body), "\r\n", "\n") != d.Message {
			t.Errorf("got %s", got.text)
		}
	}
}

func TestMailOutcomes(t *testing.T) {
	settings, home, inbox := mailServer(t, tlsNone, sasl.Plain)
	_ = try(t, channel(t, settings+"tls: starttls"), home, draft(), ErrRefused)
	for to, want := range map[string]error{
		"a@example.com, nobody@example.com": ErrRefused, "a@example.com\nBcc: x@example.net": ErrRefused, "": ErrRefused,
		"later@example.com": ErrRetry, "early@example.com": ErrRetry, "late@example.com": ErrUnknown,
	} {
		d := draft()
		d.To = to
		_ = try(t, channel(t, settings), home, d, want)
	}
	if len(inbox) != 0 {
		t.Errorf("delivered %+v", <-inbox)
	}
	alert := jobs.Draft{ID: "d2", Job: "crm", Kind: jobs.KindAlert, Message: "failed", InReplyTo: "<a@b>\r\nBcc: x@example.net"}
	_ = try(t, channel(t, settings+"to: ops@example.com"), home, alert, nil)
	if got := <-inbox; got.to[0] != "ops@example.com" || bytes.Contains(got.text, []byte("Bcc")) || !bytes.Contains(got.text, []byte("Auto-Submitted")) {
		t.Errorf("got %s", got.text)
	}
}
