package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// timeLayout has a fixed width, so that times also sort as text.
const timeLayout = "2006-01-02T15:04:05.000000Z"

// stampSize is what appendStamped adds to an object, at most.
const stampSize = len(`"v":1,"ts":"",`) + len(timeLayout) + len("\n")

func appendStamped(lines []byte, now time.Time, object []byte) []byte {
	lines = append(lines, `{"v":1,"ts":"`...)
	lines = append(now.UTC().AppendFormat(lines, timeLayout), '"')
	if len(object) > len("{}") {
		lines = append(lines, ',')
	}
	return append(append(lines, object[1:]...), '\n')
}

func countLines(lines []byte) int { return bytes.Count(lines, []byte("\n")) }

// encode returns a JSON object for any value: a log line is never refused.
func encode(record any) []byte {
	fields, isMap := record.(map[string]any)
	if !hasError(fields) {
		raw, err := plainjson.Marshal(record)
		switch {
		case err == nil && raw[0] == '{':
			return bytes.ToValidUTF8(raw, []byte("\uFFFD")) // a RawMessage is not checked
		case err == nil && string(raw) == "null":
			return []byte("{}")
		case !isMap:
			fields = map[string]any{"value": record}
		}
	}

	// What JSON cannot hold is written as text.
	plain := make(map[string]any, len(fields))
	for key, value := range fields {
		_, isError := value.(error)
		if _, err := plainjson.Marshal(value); err != nil || isError {
			if raw, ok := value.(json.RawMessage); ok {
				value = string(raw)
			}
			value = fmt.Sprintf("%+v", value)
		}
		plain[key] = value
	}
	return encode(plain)
}

// hasError reports a field that JSON would write as {}.
func hasError(fields map[string]any) bool {
	for _, value := range fields {
		if _, ok := value.(error); ok {
			return true
		}
	}
	return false
}

// join returns one object with the members of a, which has some, and of b.
func join(a, b []byte) []byte {
	if len(b) == len("{}") {
		return a
	}
	return slices.Concat(a[:len(a)-1], []byte(","), b[1:])
}

// without drops keys from the top level of an object.
func without(object []byte, keys ...string) []byte {
	if !slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(object, []byte(`"`+key+`":`)) }) {
		return object
	}
	out := []byte("{")
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(keys, key.Str) {
			out = fmt.Appendf(out, "%s:%s,", key.Raw, value.Raw)
		}
		return true
	})
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

// shorten cuts an object's longest parts until it fits, and marks it truncated.
func shorten(object []byte, limit int) []byte {
	if len(object) <= limit {
		return object
	}
	const mark = `{"truncated":true}`
	whole := gjson.ParseBytes(without(object, "truncated"))

	// Aim well under the limit: a line that fills a file pushes all others out.
	limit = max(limit/8, min(limit, 4<<10))
	for keep := min(limit, 64<<10); keep >= 4; keep /= 2 {
		if short := join([]byte(mark), clip(nil, whole, keep, 0)); len(short) <= limit {
			return short
		}
	}
	return []byte(mark)
}

// clip appends value with at most about keep bytes of each string, and keep
// members of each list or object.
func clip(out []byte, value gjson.Result, keep, depth int) []byte {
	const shortest = 40 // so that ids, names and times survive
	if n := max(keep, shortest); value.Type == gjson.String && len(value.Str) > n {
		raw, _ := plainjson.Marshal(strings.ToValidUTF8(value.Str[:n], "") + "…") // a string always encodes
		return append(out, raw...)
	}

	if value.Type != gjson.JSON {
		return append(out, value.Raw...)
	}
	out = append(out, value.Raw[0])
	members := 0
	value.ForEach(func(key, member gjson.Result) bool {
		members++
		if members > 1 {
			out = append(out, ',')
		}
		if value.IsObject() {
			out = append(clip(out, key, keep, depth+1), ':')
		}
		out = clip(out, member, keep, depth+1)
		return members < keep || (depth == 0 && members < shortest)
	})

	if value.IsObject() {
		return append(out, '}')
	}
	return append(out, ']')
}
