package channel

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/emersion/go-message/mail"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// email sends each message as a plain-text mail through an SMTP server.
type email struct {
	signedIn
	Host        string   `yaml:"host" expand:"true" doc:"the SMTP server."`
	Port        int      `yaml:"port" expand:"true" min:"1" max:"65535" doc:"its port; 587, or 465 with tls: tls."`
	TLS         string   `yaml:"tls" doc:"starttls, tls (from the first byte) or none."`
	CAFile      string   `yaml:"ca_file" doc:"PEM certificates to trust in place of the system's, relative to the home."`
	Username    string   `yaml:"username" expand:"true" doc:"the login."`
	PasswordEnv string   `yaml:"password_env" doc:"the variable that holds the password."`
	From        string   `yaml:"from" expand:"true" doc:"the sender."`
	ReplyTo     string   `yaml:"reply_to" expand:"true" doc:"where answers go."`
	To          []string `yaml:"to" expand:"true" doc:"the recipients of a draft that names none."`
	Bcc         []string `yaml:"bcc" expand:"true" doc:"addresses that get a hidden copy of every mail."`
	Unsubscribe string   `yaml:"unsubscribe" expand:"true" doc:"a mailto: or https: address for the List-Unsubscribe header."`
}

func (e *email) configuredRecipients() (defaults, copies []string) { return e.To, e.Bcc }

func (e *email) check(report *checker) {
	report.require("host", e.Host != "", "smtp.example.com")
	report.require("from", e.From != "", "sales@example.com")
	if strings.ContainsAny(e.Host, "/ ") || strings.Count(e.Host, ":") == 1 {
		report.fault("host", "host %q is not a bare name; give the port as port", e.Host)
	}
	e.checkLogin(report)

	checkMailAddresses(report, "from", e.From)
	checkMailAddresses(report, "reply_to", e.ReplyTo)
	for _, to := range e.To {
		checkMailAddresses(report, "to", to)
	}
	for _, bcc := range e.Bcc {
		checkMailAddresses(report, "bcc", bcc)
	}
	e.checkUnsubscribe(report)
	e.checkTLS(report)
}

func (e *email) checkUnsubscribe(report *checker) {
	// People copy the header's angle brackets, or give a bare mail address.
	e.Unsubscribe = strings.Trim(e.Unsubscribe, "<> ")
	if e.Unsubscribe == "" || strings.Contains(e.Unsubscribe, "${") {
		return
	}
	if strings.Contains(e.Unsubscribe, "@") && !strings.ContainsAny(e.Unsubscribe, ":/") {
		e.Unsubscribe = "mailto:" + e.Unsubscribe
	}

	isMailto := strings.HasPrefix(e.Unsubscribe, "mailto:") && strings.Contains(e.Unsubscribe, "@")
	switch {
	case strings.Contains(e.Unsubscribe, "{{"):
		report.fault("unsubscribe", "unsubscribe holds a template; give one address for all recipients")
	case !fitsInAngleBrackets(e.Unsubscribe) || !isMailto && !isWebAddress(e.Unsubscribe):
		report.fault("unsubscribe", "unsubscribe %q is not one mailto: or https: address without spaces; write \"mailto:stop@example.com\"", e.Unsubscribe)
	}
}

func checkMailAddresses(report *checker, key, text string) {
	if text == "" {
		return
	}
	list, err := mail.ParseAddressList(text)
	if err != nil || len(list) == 0 || key == "from" && len(list) > 1 {
		report.fault(key, "%s %q is not a mail address; write name@example.com or \"Name <name@example.com>\"", key, text)
	}
}

// checkTLS reduces the many spellings of tls to three, and chooses the port.
func (e *email) checkTLS(report *checker) {
	word := strings.ToLower(e.TLS)
	on, isBool := strict.Bool(word)
	switch {
	case word == "none", isBool && !on:
		e.TLS = tlsNone
	case word == "starttls":
		e.TLS = tlsStart
	case word == "tls", word == "ssl", word == "implicit", e.Port == 465 && (on || word == ""):
		e.TLS = tlsImplicit
		e.Port = cmp.Or(e.Port, 465)
	case word == "" && isLoopback(e.Host):
		// It stays empty, which means STARTTLS if that is offered.
	case word == "", on:
		e.TLS = tlsStart
	default:
		report.fault("tls", "tls %q is unknown; use starttls, tls or none", e.TLS)
	}
	e.Port = cmp.Or(e.Port, 587)

	if e.TLS == tlsNone && e.Username != "" && !isLoopback(e.Host) {
		report.fault("tls", "the password would cross the network unencrypted; use tls: starttls")
	}
	if e.TLS == tlsNone && e.CAFile != "" {
		report.fault("ca_file", "ca_file has no use without TLS; remove it, or use tls: starttls")
	}
}

func (e *email) send(ctx context.Context, a attempt) (string, *failure) {
	l, err := e.compose(a.message)
	if err != nil {
		return "", fail(ErrRefused, "the mail cannot be written: %v", err)
	}

	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return e.submit(ctx, a.env, l)
}

// letter is a mail with its envelope.
type letter struct {
	from string
	to   []string
	text []byte
}

func (e *email) compose(message outgoing) (letter, error) {
	var header mail.Header
	from, err := setAddresses(&header, "From", e.From)
	if err != nil {
		return letter{}, err
	}
	if e.ReplyTo != "" {
		if _, err := setAddresses(&header, "Reply-To", e.ReplyTo); err != nil {
			return letter{}, err
		}
	}
	to, err := setAddresses(&header, "To", cmp.Or(strings.TrimSpace(message.To), strings.Join(e.To, ", ")))
	if err != nil {
		return letter{}, err
	}

	// A hidden copy is in the envelope, and in no header.
	for _, bcc := range e.Bcc {
		to = append(to, addressesIn(bcc)...)
	}
	if e.Unsubscribe != "" {
		header.Set("List-Unsubscribe", "<"+e.Unsubscribe+">")
	}
	header.SetMessageID(e.messageID(message.ID))
	setThread(&header, message)
	describe(&header, message)

	l := letter{from: cmp.Or(from...), to: withoutRepeats(to)}
	l.text, err = encodeMail(header, message.text())
	return l, err
}

// setAddresses sets a header to a list of addresses, and returns them without their names.
func setAddresses(header *mail.Header, name, text string) ([]string, error) {
	list, err := mail.ParseAddressList(text)
	if err != nil {
		return nil, err
	}
	header.SetAddressList(name, list)

	var addresses []string
	for _, entry := range list {
		addresses = append(addresses, entry.Address)
	}
	return addresses, nil
}

// describe sets the headers that say what a mail is.
func describe(header *mail.Header, message outgoing) {
	header.SetDate(time.Now())
	header.SetSubject(cmp.Or(oneLine(message.Subject), oneLine(message.Job)))

	// Mail that no person saw says so, or two robots could answer each other forever.
	if message.automatic {
		header.Set("Auto-Submitted", "auto-generated")
	}
	header.SetContentType("text/plain", map[string]string{"charset": "utf-8"})
}

func encodeMail(header mail.Header, text string) ([]byte, error) {
	var out bytes.Buffer
	body, err := mail.CreateSingleInlineWriter(&out, header)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(body, text); err != nil {
		return nil, err
	}
	err = body.Close()
	return out.Bytes(), err
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
