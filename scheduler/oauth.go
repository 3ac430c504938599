package scheduler

import (
	"context"

	"github.com/nightjar-cron/nightjar/scheduler/internal/oauth"
)

// OAuth is an entry of the setting `oauth`.
type OAuth = oauth.Config

// Browser is how Login deals with the person who signs in.
type Browser = oauth.Browser

// newLogins also masks the secrets that are known already.
func (s *Scheduler) newLogins(cfg Config, getenv func(string) string) *oauth.Logins {
	logins := &oauth.Logins{Home: cfg.Home, Configs: cfg.OAuth, Getenv: getenv, Mask: s.journal.MaskTokens}
	logins.MaskStored()
	return logins
}

// Login has a person sign in to an entry of Config.OAuth, and keeps the tokens in
// the home. The login is not lasting if the server gave no refresh token.
func (s *Scheduler) Login(ctx context.Context, name string, browser Browser) (lasting bool, err error) {
	logins := s.services.Peek().Logins
	if err := logins.Check(name); err != nil {
		return false, errorf(ErrNotFound, "%w", err)
	}
	return logins.Login(ctx, name, browser)
}

// RenewLogin gets a new access token, which shows that a login still works.
func (s *Scheduler) RenewLogin(ctx context.Context, name string) error {
	return s.services.Peek().Logins.Renew(ctx, name)
}
