package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/internal/fill"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// ResultSend is a draft's template, filled from the accepted result.
type ResultSend struct {
	Channel string `yaml:"channel" doc:"The channel that the draft is for."`
	When    string `yaml:"when" doc:"A condition such as score >= 70; always, if empty."`
	To      string `yaml:"to" doc:"The recipient, such as {{email}}."`
	Subject string `yaml:"subject" doc:"The subject's template."`
	Message string `yaml:"message" doc:"The text's template."`
	Data    any    `yaml:"data" doc:"Structured data; a value that is one {{field}} keeps its type."`
	Remind  Remind `yaml:"remind" doc:"Drafts a reminder when the sent message gets no reply."`

	when, texts, data fill.Template
}

// Remind says when a sent message is followed by a reminder.
type Remind struct {
	After  time.Duration `yaml:"after" doc:"How long to wait for a reply, such as 3d."`
	Times  int           `yaml:"times" min:"1" max:"10" doc:"The most reminders; 1 if not set."`
	Prompt string        `yaml:"prompt" doc:"Joins the job's prompt for a reminder."`
}

// Suppress says which results put their item's sender on the suppression list.
type Suppress struct {
	When string `yaml:"when" doc:"A condition, as in a send entry."`

	when fill.Template
}

// templateNames lists what a template may name.
func templateNames(columns []string) []string {
	return append([]string{"result", "item", "key", "job"}, columns...)
}

func (s *Suppress) compile(columns []string) (err error) {
	if s.When != "" {
		s.when, err = fill.Condition(s.When, templateNames(columns))
	}
	return err
}

func (s *ResultSend) compile(columns []string) error {
	switch {
	case s.Channel == "":
		return errors.New("it names no channel; add channel: NAME")
	case s.Message == "" && s.Data == nil:
		return errors.New("it has nothing to send; add message or data")
	case s.Remind != Remind{} && s.Remind.After <= 0:
		return errors.New("remind does not say when; add after: 3d")
	}
	if s.Remind.After > 0 {
		s.Remind.Times = max(s.Remind.Times, 1)
	}

	known := templateNames(columns)
	var whenErr, textsErr, dataErr error
	s.when, whenErr = fill.Condition(s.When, known)
	s.texts, textsErr = fill.Texts(known, s.To, s.Subject, s.Message)
	s.data, dataErr = fill.Data(s.Data, known)
	return errors.Join(whenErr, textsErr, dataErr)
}

// Drafts fills result.send from an accepted result and the item that it is for.
func (j *Job) Drafts(result json.RawMessage, key string, fields map[string]string) ([]Draft, error) {
	var drafts []Draft
	for i := range j.Result.Send {
		draft, wanted, err := j.Draft(i, result, key, fields)
		if err != nil {
			return nil, err
		}
		if wanted {
			drafts = append(drafts, draft)
		}
	}
	return drafts, nil
}

// Draft fills the entry of result.send at one index, and reports whether it makes a draft.
func (j *Job) Draft(index int, result json.RawMessage, key string, fields map[string]string) (d Draft, wanted bool, err error) {
	scope, err := j.scope(result, key, fields)
	if err == nil {
		d, wanted, err = j.Result.Send[index].draft(scope)
	}
	if err != nil {
		return d, false, fmt.Errorf("result.send, entry %d: %w", index+1, err)
	}
	return d, wanted, nil
}

// Suppresses reports whether result.suppress holds for an accepted result.
func (j *Job) Suppresses(result json.RawMessage, key string, fields map[string]string) (bool, error) {
	if j.Result.Suppress.when == nil {
		return false, nil
	}
	scope, err := j.scope(result, key, fields)
	if err != nil {
		return false, err
	}

	holds, err := j.Result.Suppress.when(scope)
	if err != nil {
		return false, fmt.Errorf("result.suppress: %w", err)
	}
	return holds == true, nil
}

// scope is what the names in a template stand for.
func (j *Job) scope(result json.RawMessage, key string, fields map[string]string) (map[string]any, error) {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(result))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return nil, err
	}

	item := make(map[string]any, len(fields))
	for name, value := range fields {
		item[name] = value
	}
	scope := map[string]any{"result": values, "item": item, "key": key, "job": j.Name}
	maps.Copy(scope, values)
	return scope, nil
}

func (s ResultSend) draft(scope map[string]any) (d Draft, wanted bool, err error) {
	holds, err := s.when(scope)
	if err != nil || holds == false {
		return d, false, err
	}

	filled, err := s.texts(scope)
	if err != nil {
		return d, false, err
	}
	texts := filled.([]string)
	d = Draft{Kind: KindMessage, Channel: s.Channel, To: strings.TrimSpace(texts[0]), Subject: strings.TrimSpace(texts[1]), Message: texts[2]}

	data, err := s.data(scope)
	if data != nil && err == nil {
		d.Data, err = plainjson.Marshal(data)
	}
	return d, strings.TrimSpace(d.Message) != "" || d.Data != nil, err
}

// Template is text with {{actions}} in it, as result.send has them.
type Template = fill.Text

// ParseTemplate reads a Template. check judges the path of each field that it names.
func ParseTemplate(source string, check func(path []string) error) (*Template, error) {
	return fill.Parse(source, check)
}
