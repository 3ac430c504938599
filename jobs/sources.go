package jobs

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Mailbox is an IMAP folder whose new mail becomes items.
type Mailbox struct {
	Host        string        `yaml:"host" expand:"true" doc:"The IMAP server."`
	Port        int           `yaml:"port" min:"1" max:"65535" doc:"Its port; 993, or 143 with tls: starttls or none."`
	TLS         string        `yaml:"tls" doc:"tls (from the first byte, the default), starttls, or none for a server on this machine."`
	CAFile      string        `yaml:"ca_file" doc:"PEM certificates to trust in place of the system's, relative to the home."`
	Username    string        `yaml:"username" expand:"true" doc:"Usually the mailbox's address."`
	PasswordEnv string        `yaml:"password_env" doc:"The variable that holds the password."`
	OAuth       string        `yaml:"oauth" doc:"A login from the setting oauth, in place of a password."`
	Folder      string        `yaml:"folder" doc:"The folder to read; INBOX by default."`
	Since       time.Duration `yaml:"since" doc:"How far back the first reading goes; 7d by default."`
}

// API is an address whose reply holds items: a paged JSON API, or a table.
type API struct {
	URL       string            `yaml:"url" expand:"true" short:"true" doc:"The address of the first page."`
	Headers   map[string]string `yaml:"headers" expand:"true" doc:"Sent to that host, and to no other."`
	OAuth     string            `yaml:"oauth" doc:"A login from the setting oauth, whose token is sent as Authorization."`
	Items     string            `yaml:"items" doc:"A dotted path to the list of items in the reply."`
	Next      string            `yaml:"next" doc:"A dotted path to the next page's address; without it, a Link header counts."`
	NextParam string            `yaml:"next_param" doc:"If next leads to a token and not an address, the query parameter that takes it."`
}

// BeyondFiles reports whether items also come from a server, or wake the job.
func (in Input) BeyondFiles() bool { return in.IMAP.Host != "" || in.followsLinks() || in.Wake }

func (in Input) followsLinks() bool { return len(in.Feeds) > 0 || in.HTTP.URL != "" }

func (in Input) hasSource() bool { return len(in.Files) > 0 || in.BeyondFiles() }

// WithVariables returns a job whose sources can be read. A command that runs no job leaves
// each ${VAR} as written, and this replaces those in input.
func (j *Job) WithVariables(getenv func(string) string) (*Job, error) {
	if j.defaults.getenv != nil {
		return j, nil
	}
	top, _ := strict.Parse(j.File, j.source) // it parsed once already

	in := builtIn().Input
	defaultsErr := strict.Decoder{File: j.defaults.file, Getenv: getenv}.Decode(strict.Lookup(j.defaults.node, "input"), &in)
	ownErr := strict.Decoder{File: j.File, Getenv: getenv}.Decode(strict.Lookup(top, "input"), &in)
	if err := errors.Join(defaultsErr, ownErr); err != nil {
		return nil, err
	}

	expanded := *j
	expanded.Input.IMAP = in.IMAP
	expanded.Input.Feeds = in.Feeds
	expanded.Input.HTTP = in.HTTP
	return &expanded, expanded.checkSources(top)
}

// checkSources checks the keys of input that say where items come from, and fills in their defaults.
func (j *Job) checkSources(top *yaml.Node) error {
	var faults []error
	if err := (input.Options{Encoding: j.Input.Encoding}).Check(); err != nil {
		faults = append(faults, j.Errorf([]string{"input", "encoding"}, "input.%w", err))
	}
	if err := (input.Options{Separator: j.Input.Separator}).Check(); err != nil {
		faults = append(faults, j.Errorf([]string{"input", "separator"}, "input.%w", err))
	}

	for i, address := range j.Input.Feeds {
		if !isWebAddress(address) {
			faults = append(faults, j.Errorf([]string{"input", "feeds"}, "input.feeds: entry %d is not an address; write one that starts with https://, or put a file under input.files", i+1))
		}
	}
	if j.Input.IMAP.Host != "" || strict.Lookup(top, "input", "imap") != nil {
		faults = append(faults, j.checkMailbox())
	}
	if j.Input.HTTP.URL != "" || strict.Lookup(top, "input", "http") != nil {
		faults = append(faults, j.checkAPI())
	}
	return errors.Join(faults...)
}

func (j *Job) checkMailbox() error {
	box := &j.Input.IMAP
	fault := func(key, text string) error { return j.Errorf([]string{"input", "imap", key}, "input.imap: %s", text) }

	host, port, err := net.SplitHostPort(box.Host)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err == nil && portErr == nil && box.Port == 0 {
		box.Host = host
		box.Port = int(number)
	}
	if !box.chooseTLS() {
		return fault("tls", "tls "+strconv.Quote(box.TLS)+" is unknown; use tls, starttls or none")
	}

	_, notAnIP := netip.ParseAddr(box.Host)
	switch {
	case box.Host == "":
		return fault("host", "it has no host; add one, such as host: imap.example.com")
	case notAnIP != nil && !isUnexpanded(box.Host) && strings.ContainsAny(box.Host, ":/@ "):
		return fault("host", "host takes only the server's name; write it as imap.example.com, and give its port under port")
	case box.Username == "":
		return fault("username", "it has no username; add one, which is usually the mailbox's address")
	case box.PasswordEnv != "" && box.OAuth != "":
		return fault("oauth", "oauth and password_env are both set; keep one")
	case box.PasswordEnv == "" && box.OAuth == "":
		return fault("password_env", "it has no way to sign in; add password_env: IMAP_PASSWORD, or oauth: NAME")
	case strings.ContainsFunc(box.PasswordEnv, isNotInVariableName):
		return fault("password_env", "password_env takes a variable's name; put the password itself in .env")
	case box.TLS == "none" && !isLoopback(box.Host) && !isUnexpanded(box.Host):
		return fault("tls", "the password would cross the network unencrypted; use tls: tls or starttls")
	case box.TLS == "none" && box.CAFile != "":
		return fault("ca_file", "ca_file has no use without TLS; remove it, or use tls: tls")
	}
	return nil
}

// chooseTLS reduces the spellings of tls to three, and settles it and the port by
// each other. It reports false for a word that it does not know.
func (m *Mailbox) chooseTLS() bool {
	const plainPort, tlsPort = 143, 993

	word := strings.ToLower(m.TLS)
	on, isBool := strict.Bool(word)
	switch {
	case word == "none", isBool && !on:
		m.TLS = "none"
	case word == "starttls", m.Port == plainPort && (word == "" || on):
		m.TLS = "starttls"
	case on, slices.Contains([]string{"", "tls", "ssl", "implicit"}, word):
		m.TLS = "tls"
	default:
		return false
	}

	switch {
	case m.Port != 0:
	case m.TLS == "tls":
		m.Port = tlsPort
	default:
		m.Port = plainPort
	}
	return true
}

func (j *Job) checkAPI() error {
	api := j.Input.HTTP
	fault := func(key, text string) error { return j.Errorf([]string{"input", "http", key}, "input.http: %s", text) }

	switch {
	case !isWebAddress(api.URL):
		return fault("url", "url is not an address; write one that starts with https://")
	case api.NextParam != "" && api.Next == "":
		return fault("next_param", "next_param needs next; add the path to the token, such as next: paging.next.after")
	}

	for name, value := range api.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			return fault("headers", "the header "+strconv.Quote(name)+" cannot be sent; write it as Name: value, on one line")
		}
		if api.OAuth != "" && strings.EqualFold(name, "Authorization") {
			return fault("oauth", "oauth and the header Authorization are both set; keep one")
		}
	}
	return nil
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return isUnexpanded(text) || err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// isUnexpanded reports a value whose ${VAR} stays as written, as it does for a command that only reads.
func isUnexpanded(text string) bool { return strings.Contains(text, "${") }

func isNotInVariableName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
