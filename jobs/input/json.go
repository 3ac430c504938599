package input

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonReader reads JSON a value at a time, and knows its line.
type jsonReader struct {
	*json.Decoder
	in     *meter
	source *bufio.Reader // under in
}

func (s *source) openJSON() (*jsonReader, error) {
	r, err := s.text()
	source := bufio.NewReaderSize(r, 8*headSize)
	in := &meter{r: source}
	return &jsonReader{Decoder: json.NewDecoder(in), in: in, source: source}, err
}

// checkJSON reads an array of objects, objects one after another, or the list
// that an API's reply wraps, as in {"results": [...], "paging": ...}.
func (s *source) checkJSON() (stream, error) {
	format, list := "jsonl", ""
	if !s.hasExt(".jsonl .ndjson") {
		var err error
		list, err = s.wrappedList()
		if err != nil {
			return nil, err
		}
		format = "json"
	}

	return s.checked(format, func(yield func(Item) error) error {
		j, err := s.openJSON()
		if err != nil {
			return err
		}

		row := func(value []byte) error {
			line := j.line() - bytes.Count(value, []byte("\n"))
			pairs, err := flatten(value, line)
			if err != nil || len(pairs) == 0 {
				return err
			}
			return yield(s.item(Row, line, pairs...))
		}

		for err == nil && j.More() {
			if list == "" {
				err = j.each(row)
				continue
			}
			err = j.members(func(key string) error {
				if key == list {
					return j.each(row)
				}
				return j.each(func([]byte) error { return nil })
			})
		}
		if err != nil {
			return err
		}
		if _, err := j.Token(); !errors.Is(err, io.EOF) {
			return j.explain(err)
		}
		return nil
	})
}

// wrappedList returns the key of the rows, if the file is one object around them.
func (s *source) wrappedList() (string, error) {
	j, err := s.openJSON()
	if err != nil || j.next() != '{' {
		return "", err
	}

	var lists []string // keys that hold a list of objects
	var usual []string // those among them that APIs commonly use for their rows
	isRecord := false  // it has fields of its own, as one lead with a list of notes has
	err = j.members(func(key string) error {
		isList := j.next() == '['
		objects := true
		err := j.each(func(value []byte) error {
			objects = objects && value[0] == '{'
			isRecord = isRecord || !isList && isAddress(strings.Trim(string(value), `"`))
			return nil
		})
		if !isList || !objects || len(lists) > maxColumns {
			isRecord = isRecord || strings.HasSuffix(FieldName(key), "name")
			return err
		}
		if slices.Contains(strings.Fields("data results items records rows entries value values leads contacts responses"), FieldName(key)) {
			usual = append(usual, key)
		}
		lists = append(lists, key)
		return err
	})

	if len(usual) > 0 {
		lists = usual
	}
	switch {
	case err != nil || j.More() || len(lists) == 0 || isRecord && len(usual) == 0:
		return "", err
	case len(lists) > 1:
		return "", faultf(1, "both %q and %q could hold the rows; keep one list in the file", lists[0], lists[1])
	}
	return lists[0], nil
}

// next returns the first byte of the coming value, or 0 at the end.
func (j *jsonReader) next() byte {
	j.More() // reads up to a byte that is no space, which may be the colon before the value
	unread, _ := j.source.Peek(headSize)
	ahead := io.MultiReader(j.Buffered(), bytes.NewReader(unread))
	for b := []byte{0}; ; {
		if _, err := io.ReadFull(ahead, b); err != nil {
			return 0
		}
		if b[0] > ' ' && b[0] != ':' {
			return b[0]
		}
	}
}

// each passes on the members of the coming array, or the coming value if it is none.
func (j *jsonReader) each(visit func(value []byte) error) error {
	var value json.RawMessage
	one := func() error {
		j.in.used = 0
		if err := j.Decode(&value); err != nil {
			return j.explain(err)
		}
		return visit(value)
	}
	if j.next() != '[' {
		return one()
	}
	return j.within(one)
}

// members calls visit with each key of the coming object. It must read the value.
func (j *jsonReader) members(visit func(key string) error) error {
	return j.within(func() error {
		token, err := j.Token()
		key, ok := token.(string)
		if !ok {
			return j.explain(err)
		}
		return visit(key)
	})
}

// within repeats step between a pair of brackets.
func (j *jsonReader) within(step func() error) error {
	if _, err := j.Token(); err != nil {
		return j.explain(err)
	}
	for j.More() {
		if err := step(); err != nil {
			return err
		}
	}
	if _, err := j.Token(); err != nil {
		return j.explain(err)
	}
	return nil
}

// line is the one that the decoder has reached.
func (j *jsonReader) line() int {
	var ahead lineCounter
	_, _ = io.Copy(&ahead, j.Buffered()) // from memory
	return j.in.lines - int(ahead) + 1
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func (j *jsonReader) explain(err error) error {
	if _, ok := errors.AsType[*fault](err); ok {
		return err
	}

	// The buffer starts at the value that failed.
	rest, _ := io.ReadAll(j.Buffered())
	value := bytes.TrimLeft(rest, " \t\n")
	line := j.line() + bytes.Count(rest[:len(rest)-len(value)], []byte("\n"))
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return faultf(line, "the JSON is cut short; export it again")
	}
	if strings.Contains(err.Error(), "max depth") {
		return tooDeep(line)
	}

	// The decoder's offset is into the stream. Parsing the value again gives one into the value.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(value, new(json.RawMessage))); ok && syntax.Error() == err.Error() {
		// An object on one line that lacks its end only fails on the next.
		first, next, _ := bytes.Cut(value, []byte("\n"))
		if !bytes.HasPrefix(first, []byte(`{"`)) || !bytes.HasPrefix(next, []byte("{")) {
			line += bytes.Count(value[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
	}
	return faultf(line, "the JSON is damaged (%w); mend it or export it again", err)
}

// flatten returns an object's field names and values in turn. An inner object's
// names are joined to its own, and a list stays JSON.
func flatten(value []byte, line int) ([]string, error) {
	if value[0] == 'n' { // null
		return nil, nil
	}
	if value[0] != '{' {
		return nil, faultf(line, `%.20s is not an object; write each row as {"name": "value", ...}`, value)
	}
	if depthOf(value) > maxNesting {
		return nil, tooDeep(line)
	}

	var headers, values []string
	namesSize := 0
	var add func(prefix string, object gjson.Result)
	add = func(prefix string, object gjson.Result) {
		object.ForEach(func(key, member gjson.Result) bool {
			text := member.Raw // keeps every digit of a number
			switch {
			case member.IsObject():
				add(prefix+key.Str[:min(len(key.Str), 100)]+" ", member)
				return namesSize <= maxNames
			case member.IsArray():
				text = member.Get("@ugly").Raw
			case member.Type == gjson.String, member.Type == gjson.Null:
				text = unixLines(member.Str)
			}
			headers = append(headers, prefix+key.Str)
			values = append(values, text)
			namesSize += len(prefix) + len(key.Str)
			return len(headers) <= maxColumns && namesSize <= maxNames
		})
	}
	add("", gjson.ParseBytes(value))

	if namesSize > maxNames {
		return nil, faultf(line, "the object's field names come to more than the limit of %d MiB; flatten it", maxNames>>20)
	}
	if len(headers) > maxColumns {
		return nil, faultf(line, "the object has more than the limit of %d fields; split it", maxColumns)
	}

	pairs := make([]string, 0, 2*len(headers))
	for i, name := range fieldNames(headers) {
		pairs = append(pairs, name, values[i])
	}
	return pairs, nil
}

// depthOf measures the nesting of valid JSON.
func depthOf(value []byte) int {
	depth, deepest, inText := 0, 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case b == '\\':
			i++
		case b == '"':
			inText = !inText
		case inText:
		case b == '{' || b == '[':
			depth++
			deepest = max(deepest, depth)
		case b == '}' || b == ']':
			depth--
		}
	}
	return deepest
}

// meter bounds what the decoder may read for one value, and counts lines.
type meter struct {
	r     io.Reader
	used  int // bytes since the reader last set it to 0
	lines int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.used > maxItem {
		return 0, tooLarge(m.lines+1, "an entry", maxItem)
	}

	n, err := m.r.Read(p)
	m.used += n
	m.lines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}
