package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// decodeHTTPTools reads the section `http_tools`, and checks it against the other sections.
func (c *Config) decodeHTTPTools(f *File) error {
	s := &c.Scheduler
	tools, err := channel.DecodeTools(Name, &f.HTTPTools, c.valueOf)
	s.HTTPTools = tools

	faults := []error{err}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		// A held call is a draft whose channel is the tool.
		_, isChannel := s.Channels[name]
		if isChannel || slices.Contains(scheduler.BuiltInTools(), name) {
			faults = append(faults, c.Errorf([]string{"http_tools", name}, "http tool %s: a channel or a built-in tool has that name; rename it", name))
		}
		faults = append(faults, c.knownLogin(tools[name].OAuth, "http_tools", name))
	}
	return errors.Join(faults...)
}
