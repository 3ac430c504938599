// Package oauth gets access tokens for the entries of the setting `oauth`.
//
// The tokens are kept in the home's folder oauth/, which no sandbox grant reaches.
// Every use reads them from there, so all processes share one login. A refresh
// holds a lock, because many servers take each refresh token only once.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// ErrUnavailable marks trouble that may pass by itself. Any other error needs a person.
var ErrUnavailable error = unavailable{}

type unavailable struct{}

func (unavailable) Error() string { return "no token for now" }

// Temporary says the same to a caller that cannot import this package.
func (unavailable) Temporary() bool { return true }

// Logins are the configured logins of one home. It is safe for concurrent use.
type Logins struct {
	Home    string
	Configs map[string]Config
	Getenv  func(string) string
	// Mask is given every token before it is used, to keep it out of the logs. Later
	// tokens of the same series take the place of earlier ones.
	Mask func(series string, tokens ...string)
}

// Check reports a name that is not configured.
func (l *Logins) Check(name string) error {
	if _, known := l.Configs[name]; known {
		return nil
	}

	repair := "add it under oauth in config.yaml"
	if len(l.Configs) > 0 {
		repair = strict.Suggest(name, slices.Sorted(maps.Keys(l.Configs)))
	}
	return fmt.Errorf("there is no OAuth login %q; %s", name, repair)
}

// MaskStored masks the client secrets, and the tokens that are stored now.
func (l *Logins) MaskStored() {
	for name, config := range l.Configs {
		stored, _ := l.file(name).read() // the first use reports it
		l.Mask(name+" secret", l.Getenv(config.ClientSecretEnv))
		l.Mask(name, stored.AccessToken, stored.RefreshToken)
	}
}

// Token returns an access token, and refreshes it first if it is about to expire.
// A caller whose token a service has turned down passes it as rejected, to get another.
func (l *Logins) Token(ctx context.Context, name, rejected string) (string, error) {
	if err := l.Check(name); err != nil {
		return "", err
	}

	token, err := l.token(ctx, name, rejected)
	if err != nil {
		return "", fmt.Errorf("oauth %s: %w", name, err)
	}
	return token, nil
}

// Renew gets a new access token even if the last is still valid. Only that shows
// whether the login has been revoked.
func (l *Logins) Renew(ctx context.Context, name string) error {
	if err := l.Check(name); err != nil {
		return err
	}

	stored, _ := l.file(name).read() // token reports it
	_, err := l.token(ctx, name, stored.AccessToken)
	return err
}

func (l *Logins) token(ctx context.Context, name, rejected string) (string, error) {
	stored, err := l.load(name)
	if err != nil || stored.usable(rejected) {
		return stored.AccessToken, err
	}

	unlock, err := l.file(name).lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()

	// Whoever held the lock may have refreshed it.
	stored, err = l.load(name)
	if err != nil || stored.usable(rejected) {
		return stored.AccessToken, err
	}
	return l.refresh(ctx, name, stored)
}

// load returns the stored tokens, if they were issued under today's settings.
func (l *Logins) load(name string) (tokens, error) {
	config := l.Configs[name]
	stored, err := l.file(name).read()
	if err != nil && !errors.Is(err, errDamaged) {
		return tokens{}, err
	}
	l.Mask(name, stored.AccessToken, stored.RefreshToken)

	switch {
	case stored.Client == config.client():
		return stored, nil
	case !config.needsPerson():
		return tokens{}, nil
	case err != nil:
		return tokens{}, fmt.Errorf("%w; %s", err, loginRepair(name))
	case stored.Client == "":
		return tokens{}, fmt.Errorf("nobody has signed in; %s", loginRepair(name))
	}
	return tokens{}, fmt.Errorf("token_url or client_id has changed since the sign-in; %s", loginRepair(name))
}

func loginRepair(name string) string { return "run nightjar oauth login " + name }

// refresh gets and stores new tokens. The caller holds the lock.
func (l *Logins) refresh(ctx context.Context, name string, old tokens) (string, error) {
	server, err := l.server(name)
	if err != nil {
		return "", err
	}
	if server.config.needsPerson() && old.RefreshToken == "" {
		return "", fmt.Errorf("the access token has ended, and the server gave no refresh token; %s", loginRepair(name))
	}

	// The server may retire the old refresh token as it answers. So find out first
	// whether the new one can be stored, and hear the answer even if the run is stopped.
	if err := l.file(name).write(old); err != nil {
		return "", err
	}
	fresh, err := server.renew(context.WithoutCancel(ctx), old.RefreshToken)
	if err != nil {
		return "", err
	}
	return fresh.AccessToken, l.keep(name, fresh)
}

// keep stores what the server has just issued. The caller holds the lock.
func (l *Logins) keep(name string, issued *oauth2.Token) error {
	// Salesforce, for one, does not say when its tokens end.
	const assumedLife, margin = 15 * time.Minute, 5 * time.Minute

	life := assumedLife
	if !issued.Expiry.IsZero() {
		life = time.Until(issued.Expiry)
	}
	l.Mask(name, issued.AccessToken, issued.RefreshToken)

	return l.file(name).write(tokens{
		Client:       l.Configs[name].client(),
		AccessToken:  issued.AccessToken,
		RefreshToken: issued.RefreshToken,
		RefreshAt:    time.Now().Add(life - min(margin, life/2)),
	})
}

func (l *Logins) server(name string) (tokenServer, error) {
	config := l.Configs[name]
	server := tokenServer{name: name, config: config}
	if config.ClientSecretEnv == "" {
		return server, nil
	}

	server.secret = strings.TrimSpace(l.Getenv(config.ClientSecretEnv))
	if server.secret == "" {
		return server, fmt.Errorf("%s, which client_secret_env names, is not set; put it in .env", config.ClientSecretEnv)
	}
	return server, nil
}
