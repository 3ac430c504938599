package channel

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-sasl"

	"github.com/nightjar-cron/nightjar/approval/channel/bearer"
)

const (
	tlsStart    = "starttls"
	tlsImplicit = "tls"
	tlsNone     = "none"
)

const replyBadCredentials = 535

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (e *email) checkLogin(report *checker) {
	switch {
	case e.OAuth != "" && e.PasswordEnv != "":
		report.fault("oauth", "oauth and password_env are both set; keep one")
	case e.OAuth != "" && e.Username == "":
		report.fault("oauth", "oauth needs the mailbox that it signs in to; add username: sales@example.com")
	case e.OAuth == "" && (e.Username == "") != (e.PasswordEnv == ""):
		report.fault("username", "username and password_env go together; set both or neither")
	}
}

// submit hands a letter to the SMTP server.
func (e *email) submit(ctx context.Context, env Env, l letter) (string, *failure) {
	return e.withToken(ctx, env, func(token string) (string, *failure) {
		return e.converse(ctx, env, l, token)
	})
}

// converse is one connection to the server. Until the letter's closing dot is sent,
// the server delivers nothing, so only a silence after that is an unknown outcome.
func (e *email) converse(ctx context.Context, env Env, l letter, token string) (string, *failure) {
	config := &tls.Config{ServerName: e.Host}
	if e.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		pem, err := os.ReadFile(env.path(e.CAFile))
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return "", fail(ErrRefused, "ca_file %s cannot be read as PEM certificates", env.path(e.CAFile))
		}
	}

	server := net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return "", fail(ErrRetry, "cannot reach %s: %v", server, cause(err))
	}
	defer raw.Close()

	// net/smtp takes no context, so its end is passed on as a deadline.
	stop := context.AfterFunc(ctx, func() { _ = raw.SetDeadline(time.Now()) })
	defer stop()

	var conn net.Conn = boundedConn{raw, io.LimitReader(raw, 1<<20)}
	if e.TLS == tlsImplicit {
		conn = tls.Client(conn, config)
	}

	client, err := smtp.NewClient(conn, e.Host)
	if err == nil {
		err = e.greet(client, config)
	}
	if err == nil && e.Username != "" {
		err = e.logIn(client, env, token)
	}
	var body io.WriteCloser
	if err == nil {
		body, err = writeLetter(client, l)
	}
	if err != nil {
		return "", smtpFailure(server, err, ErrRetry)
	}
	receipt, err := endLetter(client, body)
	if err != nil {
		return "", smtpFailure(server, err, ErrUnknown)
	}

	_ = raw.SetDeadline(time.Now().Add(time.Second))
	_ = client.Quit() // the mail is accepted, whatever this says
	return receipt, nil
}

// boundedConn limits what a server can make us read.
type boundedConn struct {
	net.Conn
	in io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// greet says hello to the server, and starts TLS.
func (e *email) greet(client *smtp.Client, config *tls.Config) error {
	name, err := os.Hostname()
	if err != nil {
		name = "localhost"
	}
	if err := client.Hello(name); err != nil {
		return err
	}

	offered, _ := client.Extension("STARTTLS")
	if e.TLS == tlsStart || (e.TLS == "" && (offered || !isLoopback(e.Host))) {
		if !offered {
			return fail(ErrRefused, "%s does not offer STARTTLS; check port, or set tls: none to send unencrypted", e.Host)
		}
		if err := client.StartTLS(config); err != nil {
			return err
		}
	}
	return nil
}

func (e *email) logIn(client *smtp.Client, env Env, token string) error {
	_, mechanisms := client.Extension("AUTH")
	if token != "" {
		mechanism := bearer.SASL(strings.Fields(mechanisms), e.Username, token)
		if mechanism == nil {
			return fail(ErrRefused, "%s offers neither AUTH XOAUTH2 nor OAUTHBEARER; check port and tls, or use password_env", e.Host)
		}
		return client.Auth(tokenLogin{mechanism})
	}

	for _, m := range []string{"PLAIN", "LOGIN"} {
		if slices.Contains(strings.Fields(strings.ToUpper(mechanisms)), m) {
			return client.Auth(&login{mechanism: m, username: e.Username, password: env.Getenv(e.PasswordEnv)})
		}
	}
	return fail(ErrRefused, "%s offers neither AUTH PLAIN nor LOGIN; check port and tls, or remove username", e.Host)
}

// writeLetter does all but end the mail.
func writeLetter(client *smtp.Client, l letter) (io.WriteCloser, error) {
	if err := client.Mail(l.from); err != nil {
		return nil, err
	}
	for _, to := range l.to {
		if err := client.Rcpt(to); err != nil {
			return nil, err
		}
	}

	// Not client.Data, which drops the last reply, and with it the mail's id in the server's queue.
	if err := client.Text.PrintfLine("DATA"); err != nil {
		return nil, err
	}
	if _, _, err := client.Text.ReadResponse(354); err != nil {
		return nil, err
	}
	body := client.Text.DotWriter()
	_, err := body.Write(l.text)
	return body, err
}

// endLetter sends the closing dot, and returns the reply that accepts the mail.
func endLetter(client *smtp.Client, body io.Closer) (string, error) {
	if err := body.Close(); err != nil {
		return "", err
	}
	const anySuccess = 2
	code, reply, err := client.Text.ReadResponse(anySuccess)
	return strconv.Itoa(code) + " " + reply, err
}

// smtpFailure sorts an error by the server's reply, and as withoutReply if there was none.
func smtpFailure(server string, err, withoutReply error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fail(ErrRefused, "%s: %v; check host, or name its authority in ca_file", server, err)
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 400 {
		kind := ErrRetry
		if reply.Code >= 500 {
			kind = ErrRefused
		}
		f := fail(kind, "%s answered %d %s", server, reply.Code, reply.Msg)
		f.unauthorized = reply.Code == replyBadCredentials
		return f
	}
	return fail(withoutReply, "the exchange with %s broke off: %v", server, cause(err))
}

// login is AUTH PLAIN or LOGIN. net/smtp lacks the second, which is all that
// Microsoft's servers take.
type login struct {
	mechanism, username, password string
	step                          int
}

func (a *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	if !server.TLS && !isLoopback(server.Name) {
		return "", nil, fail(ErrRefused, "the password would cross the network unencrypted; use tls: starttls")
	}
	if a.mechanism == "PLAIN" {
		return a.mechanism, []byte("\x00" + a.username + "\x00" + a.password), nil
	}
	return a.mechanism, nil, nil
}

func (a *login) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	a.step++
	if a.mechanism == "PLAIN" || a.step > 2 {
		return nil, fail(ErrRefused, "the server asks for more than a username and a password")
	}
	if a.step == 1 {
		return []byte(a.username), nil
	}
	return []byte(a.password), nil
}

// tokenLogin lets net/smtp log in with an OAuth token.
type tokenLogin struct{ mechanism sasl.Client }

func (a tokenLogin) Start(server *smtp.ServerInfo) (string, []byte, error) {
	if !server.TLS && !isLoopback(server.Name) {
		return "", nil, fail(ErrRefused, "the token would cross the network unencrypted; use tls: starttls")
	}
	return a.mechanism.Start()
}

func (a tokenLogin) Next(challenge []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}

	// A challenge after the token is always a refusal.
	response, err := a.mechanism.Next(challenge)
	if err != nil {
		f := fail(ErrRefused, "the server refused the token: %v; check username and the login's scopes", err)
		f.unauthorized = true
		return nil, f
	}
	return response, nil
}
