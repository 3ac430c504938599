package llm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

const maxScript = 16 << 20

// script is the stand-in for a model: a file of rules. It keeps no state
// between requests, so any number of conversations can share it.
type script struct {
	path string

	mu    sync.Mutex
	read  os.FileInfo // the version that rules came from
	rules []rule
}

// rule applies when each of its substrings occurs in the part it is listed under.
type rule struct {
	When    substrings `yaml:"when"` // the first user message
	System  substrings `yaml:"system"`
	Model   substrings `yaml:"model"`
	Last    substrings `yaml:"last"`
	Replies []turn     `yaml:"replies"`
}

type turn struct {
	Text  string       `yaml:"text"`
	Calls []scriptCall `yaml:"calls"`
}

type scriptCall struct {
	Name string    `yaml:"name"`
	Args arguments `yaml:"args"`
}

type substrings []string

func (s *substrings) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*s = substrings{node.Value}
		return nil
	}
	return node.Decode((*[]string)(s))
}

func (s substrings) in(text string) bool {
	return !slices.ContainsFunc(s, func(sub string) bool { return !strings.Contains(text, sub) })
}

// arguments is the JSON form of a mapping. A string is sent as it stands.
type arguments string

func (a *arguments) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*a = arguments(node.Value)
		return nil
	}

	keepDates(node)
	var value map[string]any
	if err := node.Decode(&value); err != nil {
		return err
	}

	encoded, err := plainjson.Marshal(value)
	if err != nil {
		return fmt.Errorf("line %d: args has no JSON form: %w", node.Line, err)
	}
	*a = arguments(encoded)
	return nil
}

// keepDates stops 2026-01-02 from becoming a time with a zone.
func keepDates(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepDates(child)
	}
}

// load returns the rules, reading the file again if it has changed.
func (s *script) load() ([]rule, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	info, err := os.Stat(s.path)
	if err != nil {
		return nil, fmt.Errorf("%w; create the file, or mend the provider's script setting", err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxScript {
		return nil, fmt.Errorf("%s: a script must be a regular file of at most %d MiB", s.path, maxScript>>20)
	}
	if s.read != nil && info.ModTime().Equal(s.read.ModTime()) && info.Size() == s.read.Size() {
		return s.rules, nil
	}

	data, err := os.ReadFile(s.path)
	if err != nil {
		return nil, err
	}
	rules, err := parseScript(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; a script is a list of rules with when, system, model or last, and replies with text or calls", s.path, err)
	}

	s.read = info
	s.rules = rules
	return rules, nil
}

// parseScript takes a list of rules, bare or under the key `rules`.
func parseScript(data []byte) ([]rule, error) {
	var file struct {
		Rules []rule `yaml:"rules"`
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	var into any = &file
	if len(root.Content) == 1 && root.Content[0].Kind == yaml.SequenceNode {
		into = &file.Rules
	}

	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}

	if len(file.Rules) == 0 {
		return nil, errors.New("it has no rules")
	}
	for i, r := range file.Rules {
		if len(r.Replies) == 0 {
			return nil, fmt.Errorf("rule %d has no replies", i+1)
		}
		for _, t := range r.Replies {
			if slices.ContainsFunc(t.Calls, func(c scriptCall) bool { return c.Name == "" }) {
				return nil, fmt.Errorf("rule %d has a call with no name", i+1)
			}
		}
	}
	return file.Rules, nil
}

// reply answers from the first rule that applies. The turn is the count of
// assistant messages so far; a rule's last reply serves all later turns.
func (s *script) reply(model string, req Request) (Reply, error) {
	rules, err := s.load()
	if err != nil {
		return Reply{}, err
	}

	var system, first, last string
	turns := 0
	for _, m := range req.Messages {
		last = m.Content
		switch {
		case m.Role == RoleSystem:
			system += m.Content
		case m.Role == RoleAssistant:
			turns++
		case m.Role == RoleUser && first == "":
			first = m.Content
		}
	}

	for _, r := range rules {
		if r.When.in(first) && r.System.in(system) && r.Model.in(model) && r.Last.in(last) {
			return Reply{Message: r.Replies[min(turns, len(r.Replies)-1)].message()}, nil
		}
	}
	return Reply{}, fmt.Errorf("no rule in %s matches the message that begins %.80q; add a rule, or use a real model", s.path, first)
}

func (t turn) message() Message {
	m := Message{Content: t.Text}
	for _, c := range t.Calls {
		m.ToolCalls = append(m.ToolCalls, ToolCall{Name: c.Name, Arguments: string(c.Args)})
	}
	return m
}
