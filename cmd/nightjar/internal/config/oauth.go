package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// checkLogins checks the section `oauth`, and the channels that name a login.
func (c *Config) checkLogins() error {
	s := &c.Scheduler

	var faults []error
	for _, name := range slices.Sorted(maps.Keys(s.OAuth)) {
		if err := s.OAuth[name].Check(name); err != nil {
			faults = append(faults, c.Errorf([]string{"oauth", name}, "oauth.%s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Channels)) {
		faults = append(faults, c.knownLogin(s.Channels[name].Login(), "channels", name))
	}
	return errors.Join(faults...)
}

// knownLogin reports the key oauth of an entry in a section, if it names no login.
func (c *Config) knownLogin(login, section, entry string) error {
	logins := slices.Sorted(maps.Keys(c.Scheduler.OAuth))
	if login == "" || slices.Contains(logins, login) {
		return nil
	}

	repair := "add it under oauth"
	if len(logins) > 0 {
		repair = strict.Suggest(login, logins)
	}
	return c.Errorf([]string{section, entry, "oauth"}, "%s.%s: there is no OAuth login %q; %s", section, entry, login, repair)
}
