package rig

import (
	"bytes"
	"io"
	"net"
	"net/mail"
	"slices"
	"sync"
	"testing"

	"github.com/emersion/go-smtp"
)

// SMTP is a mail server on loopback that keeps what it is given.
type SMTP struct {
	Port int

	received func(Mail)
	mu       sync.Mutex
	mails    []Mail
}

// Mail is a message as it arrived, with its envelope.
type Mail struct {
	To     []string
	Header mail.Header
	Body   string
}

// NewSMTP starts a server. It calls received, if set, once it has kept a mail and before it answers.
func NewSMTP(t testing.TB, received func(Mail)) *SMTP {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}

	s := &SMTP{Port: listener.Addr().(*net.TCPAddr).Port, received: received}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &smtpSession{server: s}, nil }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

// Mails returns all that arrived, in order.
func (s *SMTP) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

type smtpSession struct {
	server *SMTP
	to     []string
}

func (s *smtpSession) Reset()                               { s.to = nil }
func (s *smtpSession) Logout() error                        { return nil }
func (s *smtpSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	message, err := mail.ReadMessage(bytes.NewReader(text))
	if err != nil {
		return err
	}
	body, _ := io.ReadAll(message.Body) // from memory
	arrived := Mail{To: s.to, Header: message.Header, Body: string(body)}

	s.server.mu.Lock()
	s.server.mails = append(s.server.mails, arrived)
	s.server.mu.Unlock()
	if s.server.received != nil {
		s.server.received(arrived)
	}
	return nil
}
