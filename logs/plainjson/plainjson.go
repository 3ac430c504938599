// Package plainjson writes JSON in which <, > and & stay as they are. People read
// and search Nightjar's JSON, and commands and links are full of those characters.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal returns value as JSON on one line, with no newline at its end.
func Marshal(value any) ([]byte, error) {
	return MarshalIndent(value, "")
}

// MarshalIndent is Marshal with each level of nesting indented.
func MarshalIndent(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)

	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
