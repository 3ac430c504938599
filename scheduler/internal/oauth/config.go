package oauth

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// Config is an entry of the setting `oauth`.
type Config struct {
	TokenURL        string   `yaml:"token_url" expand:"true" doc:"The address that gives out tokens."`
	AuthURL         string   `yaml:"auth_url" expand:"true" doc:"The page where a person signs in. Without it, the application signs in as itself, with its secret."`
	ClientID        string   `yaml:"client_id" expand:"true" doc:"The id of the application that you registered."`
	ClientSecretEnv string   `yaml:"client_secret_env" doc:"The variable that holds its secret, if it has one."`
	Scopes          []string `yaml:"scopes" doc:"The permissions to ask for."`
	RedirectURL     string   `yaml:"redirect_url" expand:"true" doc:"Where the browser returns to; http://localhost with any free port if empty."`
}

// validName is safe as the name of a file.
var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
})

// Check reports the first thing that is wrong with the entry of this name.
func (c Config) Check(name string) error {
	switch {
	case !validName().MatchString(name):
		return errors.New("a login's name takes letters, digits, dots, - and _; rename it")
	case c.ClientID == "":
		return errors.New("it has no client_id; add the id of the application that you registered")
	case strings.ContainsAny(c.ClientSecretEnv, "-$:/ .=~"):
		return errors.New("client_secret_env takes a variable's name; put the secret itself in .env")
	case !c.needsPerson() && (c.ClientSecretEnv == "" || c.RedirectURL != ""):
		return errors.New("it has no auth_url; add it, or give only client_secret_env for an application that signs in as itself")
	}

	if err := checkAddress("token_url", c.TokenURL); err != nil {
		return err
	}
	if c.AuthURL != "" {
		if err := checkAddress("auth_url", c.AuthURL); err != nil {
			return err
		}
	}
	if c.RedirectURL != "" {
		return checkAddress("redirect_url", c.RedirectURL)
	}
	return nil
}

// needsPerson tells the authorization code grant from the client credentials grant.
func (c Config) needsPerson() bool { return c.AuthURL != "" }

// client names whom a token was issued by and to. A stored token is not sent
// once this changes, so that a new token_url never sees the old one's.
func (c Config) client() string {
	if c.needsPerson() {
		return c.TokenURL + " " + c.ClientID
	}
	return c.TokenURL + " " + c.ClientID + " as itself " + strings.Join(c.Scopes, " ")
}

func checkAddress(key, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return fmt.Errorf("%s is missing or is no web address; write it as https://example.com/path", key)
	}
	if u.Scheme == "http" && !isLoopback(u.Hostname()) {
		return fmt.Errorf("%s would carry credentials unencrypted; use https", key)
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
