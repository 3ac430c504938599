package channel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// fields is an outgoing message, or a call's arguments, as templates read it.
type fields = map[string]any

// templates fills the templates of a request. It is the function that judges each field which they name.
type templates func(path []string) error

func fieldNames() (names []string) {
	for f := range reflect.TypeFor[outgoing]().Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func fieldsOf(record []byte) (fields, error) {
	f, err := decodeFields(record)
	if err != nil {
		return nil, err
	}
	if f["data"] == nil {
		f["data"] = fields{}
	}
	return f, nil
}

func decodeFields(object []byte) (f fields, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber() // long ids stay whole
	err = decoder.Decode(&f)
	return f, err
}

// checkDraftField refuses a field that no message has.
func checkDraftField(path []string) error {
	if !slices.Contains(fieldNames(), path[0]) {
		return fmt.Errorf("a draft has no field %q; %s", path[0], strict.Suggest(strings.ToLower(path[0]), fieldNames()))
	}
	return nil
}

// compile parses a template, and refuses a field that is not known.
func (known templates) compile(text string) (*jobs.Template, error) {
	return jobs.ParseTemplate(text, known)
}

// asText is a value as part of a longer string.
func asText(v any) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	}
	raw, err := plainjson.Marshal(v)
	return string(raw), err
}

// fillURL fills a URL's template, and percent-encodes each value.
func (known templates) fillURL(text string, f fields) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !isWebAddress(text) {
		return "", errors.New("the url's host must be fixed")
	}
	t, err := known.compile(text)
	if err != nil {
		return "", err
	}

	var b strings.Builder
	err = t.Fill(&b, f, func(v any) (string, error) {
		s, err := asText(v)
		// In a path, each of these would name another resource.
		if strings.Trim(s, ".") == "" && !strings.Contains(b.String(), "?") {
			return "", fmt.Errorf("%q cannot be part of the url's path", s)
		}
		return strings.ReplaceAll(url.QueryEscape(s), "+", "%20"), err
	})
	return b.String(), err
}

// fillBody returns valid JSON or an error. The template is JSON text with
// actions in it, or a mapping or list whose strings hold actions.
func (known templates) fillBody(body any, f fields) ([]byte, error) {
	text, isText := body.(string)
	if !isText {
		value, err := known.fillValue(body, f)
		if err != nil {
			return nil, err
		}
		return plainjson.Marshal(value)
	}

	t, err := known.compile(text)
	if err != nil {
		return nil, err
	}
	var w jsonWriter
	if err := t.Fill(&w, f, w.escape); err != nil {
		return nil, err
	}
	if !json.Valid(w.out) {
		return nil, errNotJSON
	}
	return w.out, nil
}

var errNotJSON = errors.New("it does not give valid JSON; check its quotes and commas, or write it as a YAML mapping")

// jsonWriter knows whether the next byte falls inside a string.
type jsonWriter struct {
	out       []byte
	inString  bool
	backslash bool // the last byte began an escape
}

func (w *jsonWriter) Write(p []byte) (int, error) {
	for _, c := range p {
		if c == '"' && !w.backslash {
			w.inString = !w.inString
		}
		w.backslash = c == '\\' && !w.backslash
	}
	w.out = append(w.out, p...)
	return len(p), nil
}

// escape writes a value as text inside a string, and as JSON outside one.
func (w *jsonWriter) escape(v any) (string, error) {
	if w.backslash {
		return "", errNotJSON
	}
	if !w.inString {
		raw, err := plainjson.Marshal(v)
		return string(raw), err
	}
	s, err := asText(v)
	raw, _ := plainjson.Marshal(s) // a string always encodes
	return string(raw[1 : len(raw)-1]), err
}

// fillValue fills the strings of a mapping or list. A string that is one action
// keeps its value's type. If that value is missing, so is its key: many APIs
// read null as an order to clear a field.
func (known templates) fillValue(body any, f fields) (filled any, err error) {
	switch body := body.(type) {
	case map[string]any:
		object := make(map[string]any, len(body))
		for key, member := range body {
			value, err := known.fillValue(member, f)
			if err != nil {
				return nil, err
			}
			if value != nil || member == nil {
				object[key] = value
			}
		}
		return object, nil
	case []any:
		list := make([]any, len(body))
		for i := 0; i < len(body) && err == nil; i++ {
			list[i], err = known.fillValue(body[i], f)
		}
		return list, err
	case string:
		t, err := known.compile(body)
		if err != nil {
			return nil, err
		}
		var b strings.Builder
		err = t.Fill(&b, f, func(v any) (string, error) {
			filled = v
			return asText(v)
		})
		if !t.Lone() {
			filled = b.String()
		}
		return filled, err
	}
	return body, nil
}

// checkBody finds the faults that show without a real draft.
func (known templates) checkBody(body any) error {
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		_, err := known.fillBody(body, fields{"data": fields{}})
		if errors.Is(err, errNotJSON) && known.hasBranches(body) {
			return nil // a real draft may take another branch
		}
		return err
	case map[string]any, []any:
		return known.checkValue(body)
	}
	return errors.New("it is neither a mapping nor text; write it as a YAML mapping")
}

func (known templates) hasBranches(text string) bool {
	t, err := known.compile(text)
	return err == nil && t.Branches()
}

// checkValue checks each template in a mapping or list.
func (known templates) checkValue(value any) (err error) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			// Without quotes, YAML reads {{.to}} as a mapping inside a mapping.
			if key == "" {
				return errors.New(`a value that starts with {{ needs quotes; write "{{.to}}"`)
			}
			err = errors.Join(err, known.checkValue(member))
		}
	case []any:
		for _, member := range value {
			err = errors.Join(err, known.checkValue(member))
		}
	case string:
		_, err = known.compile(value)
	}
	return err
}
