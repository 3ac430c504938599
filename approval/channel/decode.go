package channel

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Decode reads the value of `channels`. A nil node has none. With an error, it
// still returns the channels that are sound.
func Decode(file string, node *yaml.Node, getenv func(string) string) (map[string]Config, error) {
	var nodes map[string]yaml.Node
	if node != nil && !node.IsZero() {
		if err := strict.Decode(file, node, &nodes); err != nil {
			return nil, err
		}
	}

	channels := make(map[string]Config, len(nodes))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		entry := nodes[name]
		config, err := readKeys(file, &entry, getenv)
		if err == nil {
			err = config.check(&checker{file: file, node: &entry, subject: "channel " + name, typeName: config.Type})
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		channels[name] = config
	}
	return channels, errors.Join(errs...)
}

// readKeys decodes one entry over the defaults.
func readKeys(file string, node *yaml.Node, getenv func(string) string) (Config, error) {
	decoder, expanded := recordingDecoder(file, getenv)
	config := Default()
	config.decoded = reflect.New(Keys()).Interface()
	copyKeys(config.decoded, &config)
	if err := decoder.Decode(node, config.decoded); err != nil {
		return Config{}, err
	}
	copyKeys(&config, config.decoded)
	config.expanded = secretVariables(config.decoded, expanded)
	return config, nil
}

// recordingDecoder returns a decoder, and a map that will hold the variables which it expands.
func recordingDecoder(file string, getenv func(string) string) (strict.Decoder, map[string]string) {
	decoder := strict.Decoder{File: file}
	expanded := map[string]string{}
	if getenv != nil {
		decoder.Getenv = func(name string) string {
			expanded[name] = getenv(name)
			return expanded[name]
		}
	}
	return decoder, expanded
}

// check reports every fault of a decoded entry, and fills in its type's defaults.
func (c *Config) check(report *checker) error {
	s := c.sender()
	if s == nil {
		report.fault("type", "it has no type; add type: %s", english.WordSeries(typeNames(), "or"))
		return report.err()
	}

	own := keyNames(s)
	for _, key := range strict.Keys(report.node) {
		if isTypeKey(key) && !slices.Contains(own, key) {
			report.fault(key, "type %s does not use %s; remove it (this type has %s)", c.Type, key, strings.Join(own, ", "))
		}
	}
	if err := report.err(); err != nil {
		return err
	}

	c.checkCommonKeys(report)
	s.check(report)
	copyKeys(c.decoded, s)
	copyKeys(c, s)
	return report.err()
}

func (c *Config) checkCommonKeys(report *checker) {
	if _, _, ok := parseRate(c.Rate); !ok && c.Rate != "" {
		report.fault("rate", "rate %q is not a count over a span of time; write 10/m, 100/h or 5/30s", c.Rate)
	}
	if c.Timeout <= 0 {
		report.fault("timeout", "timeout must be above zero; use a duration such as 30s")
	}

	if c.AllowTo != nil && len(c.AllowTo) == 0 {
		report.fault("allow_to", "allow_to is empty; list the recipients, or remove it to allow any")
	}
	for _, pattern := range c.AllowTo {
		if _, err := path.Match(pattern, ""); err != nil || strings.TrimSpace(pattern) == "" {
			report.fault("allow_to", "allow_to %q is no pattern; write an address, or \"*@example.com\"", pattern)
		}
	}

	for _, v := range c.variables() {
		if strings.ContainsAny(v.name, "-$:/ .=") {
			report.fault(v.key, "%s takes a variable's name; put the value itself in .env", v.key)
		}
	}
}

// checker collects the faults of one channel or tool, each with the line of its key.
type checker struct {
	file     string
	node     *yaml.Node
	subject  string // such as "channel crm"
	typeName string
	faults   []error
}

func (c *checker) fault(key, format string, args ...any) {
	err := strict.Errorf(c.file, strict.Find(c.node, key), "%s: %s", c.subject, fmt.Sprintf(format, args...))
	c.faults = append(c.faults, err)
}

// require reports a key that is missing, with an example of its value.
func (c *checker) require(key string, present bool, example string) {
	if !present {
		c.fault(key, "type %s needs %s; add %s: %s", c.typeName, key, key, example)
	}
}

// webAddress reports a key whose value is set, and is no address to post to.
func (c *checker) webAddress(key, value string) {
	// With no getenv, ${VAR} is still in place.
	if value != "" && !isWebAddress(value) && !strings.Contains(value, "${") {
		c.fault(key, "%s is not an http or https address with a fixed host; write it as https://example.com/path", key)
	}
}

func (c *checker) err() error { return errors.Join(c.faults...) }
