package fill

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// lookUp gives the value at a path of field names and list positions, or nil.
func lookUp(value any, path ...string) any {
	for _, name := range path {
		switch holder := value.(type) {
		case map[string]any:
			value = holder[name]
		case []any:
			i, err := strconv.Atoi(name)
			if err != nil || i < 0 || i >= len(holder) {
				return nil
			}
			value = holder[i]
		default:
			return nil
		}
	}
	return value
}

func size(value any) int {
	switch value := value.(type) {
	case map[string]any:
		return len(value)
	case []any:
		return len(value)
	}
	return len([]rune(text(value)))
}

// isEmpty reports what if and with take for false.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case bool:
		return !value
	case int, json.Number:
		return compare(value, "==", 0)
	}
	return size(value) == 0
}

func encode(value any) json.RawMessage {
	encoded, _ := plainjson.Marshal(value) // it came from JSON
	return encoded
}

// text prints a value for a reader: nothing for a missing one, and a list's
// members as paragraphs.
func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []any:
		return join(value, "\n\n")
	case map[string]any:
		return string(encode(value))
	case json.RawMessage:
		return string(value)
	}
	return fmt.Sprint(value)
}

func texts(values []any) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = text(value)
	}
	return all
}

func join(list any, sep string) string {
	if all, ok := list.([]any); ok {
		return strings.Join(texts(all), sep)
	}
	return text(list)
}
