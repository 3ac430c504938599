// Package strict reads the YAML that people write. It takes what they plainly
// mean (yes, off, 7d, one value for a list) and refuses the rest with the
// file, the line, the cause and the repair.
package strict

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Errorf returns an error that starts with the file and the node's line.
func Errorf(file string, node *yaml.Node, format string, args ...any) error {
	line := 1
	if node != nil && node.Line > 0 {
		line = node.Line
	}
	return fmt.Errorf("%s:%d: %w", file, line, fmt.Errorf(format, args...))
}

// Text returns a file as UTF-8 with LF line ends and no byte order mark.
func Text(file string, data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		var err error
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err != nil {
			return nil, Errorf(file, nil, "damaged UTF-16; save the file as UTF-8")
		}
	}

	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}

	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		for i, line := range bytes.Split(data, []byte("\n")) {
			if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
				return nil, Errorf(file, &yaml.Node{Line: i + 1}, "this line is not UTF-8 text; save the file as UTF-8")
			}
		}
	}
	return data, nil
}

// Parse returns the top node of a YAML file. An empty file is an empty mapping.
func Parse(file string, data []byte) (*yaml.Node, error) {
	data, err := Text(file, data)
	if err != nil {
		return nil, err
	}

	var top *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && top == nil:
			return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: 1}, nil
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, syntaxError(file, string(data), err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]): // a stray --- makes an empty document
		case top != nil:
			return nil, Errorf(file, doc.Content[0], "a second document starts here; remove the --- line above it")
		default:
			top = doc.Content[0]
		}
	}
}

// syntaxError turns the parser's words into a place and a repair.
func syntaxError(file, text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	at := &yaml.Node{Line: 1}
	if n, _ := fmt.Sscanf(cause, "line %d:", &at.Line); n == 1 {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	lines := strings.Split(text, "\n")

	// A pasted no-break space looks right, and trips the parser on a later line.
	for i := min(at.Line, len(lines)-1); i >= max(at.Line-2, 0); i-- {
		if line := strings.TrimLeft(lines[i], " -"); strings.HasPrefix(line, "\u00a0") || strings.Contains(line, ":\u00a0") {
			return Errorf(file, &yaml.Node{Line: i + 1}, "this line has a no-break space, as text copied from a web page does; type its spaces again")
		}
	}

	// The parser often names the line before the fault, or none.
	for i := at.Line - 1; i >= 0 && i < len(lines) && (i <= at.Line || at.Line == 1); i++ {
		_, value, _ := strings.Cut(lines[i], ": ")
		value = strings.TrimSpace(value)
		here := &yaml.Node{Line: i + 1}
		switch {
		case strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t"):
			return Errorf(file, here, "this line is indented with a tab; use spaces")
		case strings.HasPrefix(lines[i], "```"):
			return Errorf(file, here, "this line is a Markdown code fence, not YAML; remove it and its partner")
		case value != "" && strings.ContainsRune("*@`%", rune(value[0])):
			return Errorf(file, here, "a value that starts with %c needs quotes; write %q", value[0], value)
		}
	}

	if strings.Contains(cause, "mapping values are not allowed") {
		return Errorf(file, at, `%s; put a value that contains ": " in quotes, or mend the indentation`, cause)
	}
	return Errorf(file, at, "%s; check the quotes, brackets and indentation from this line on", cause)
}

// Find follows keys down from node and returns the deepest node that it finds.
func Find(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		next := Lookup(node, key)
		if next == nil {
			break
		}
		node = next
	}
	return node
}

// Lookup returns the value at the end of a path of keys, or nil.
func Lookup(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node == nil {
			return nil
		}
		var next *yaml.Node
		for _, p := range pairs(resolve(node), 0) {
			if p.key.Value == key {
				next = resolve(p.value)
			}
		}
		node = next
	}
	return node
}

// Keys lists a mapping's keys in the order written.
func Keys(node *yaml.Node) (keys []string) {
	if node == nil {
		return nil
	}
	for _, p := range pairs(resolve(node), 0) {
		keys = append(keys, p.key.Value)
	}
	return keys
}

type pair struct {
	key, value *yaml.Node
	merged     bool // came through <<, so a later key may override it
}

// These stop an anchor that contains itself.
const (
	maxDepth      = 40
	maxMergeDepth = 4
)

// pairs lists a mapping's keys and values: first those that << brings in, then its own.
func pairs(node *yaml.Node, depth int) []pair {
	if node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		return nil
	}

	var merged, own []pair
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Tag != "!!merge" {
			own = append(own, pair{key: key, value: value})
			continue
		}

		// Of several mappings, the first one wins, so it is listed last.
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for j := len(sources) - 1; j >= 0; j-- {
			for _, p := range pairs(resolve(sources[j]), depth+1) {
				merged = append(merged, pair{key: p.key, value: p.value, merged: true})
			}
		}
	}

	if merged == nil {
		return own
	}
	return append(merged, own...)
}

// resolve follows an alias to its anchor.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode && node.Alias != nil {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == 0 || node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}
