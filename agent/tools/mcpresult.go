package tools

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// mcpResult is what the model is given for a call that succeeded.
type mcpResult struct {
	Result    string `json:"result"`
	LeftOut   int    `json:"non_text_parts_left_out,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

// renderMCPResult joins a result's text and its structured content.
func renderMCPResult(result *mcp.CallToolResult) (string, error) {
	if result.NeedsInput() {
		return "", fmt.Errorf("%w: it asks for a person's input, and nobody is there", ErrToolFailed)
	}

	texts, leftOut := mcpTexts(result.Content)
	if result.StructuredContent != nil && !repeatsTexts(result.StructuredContent, texts) {
		structured, _ := plainjson.Marshal(result.StructuredContent) // it came as JSON
		texts = append(texts, string(structured))
	}

	text, truncated := clip(strings.Join(texts, "\n"), maxResult)
	if result.IsError {
		return "", fmt.Errorf("%w: %.2000s", ErrToolFailed, text)
	}

	encoded, err := plainjson.Marshal(mcpResult{Result: text, LeftOut: leftOut, Truncated: truncated})
	return string(encoded), err
}

// mcpTexts returns the parts that can be shown as text, and counts the others.
func mcpTexts(parts []mcp.Content) (texts []string, leftOut int) {
	for _, part := range parts {
		switch part := part.(type) {
		case *mcp.TextContent:
			texts = append(texts, part.Text)
		case *mcp.ResourceLink:
			texts = append(texts, part.URI)
		case *mcp.EmbeddedResource:
			if part.Resource != nil && part.Resource.Text != "" {
				texts = append(texts, part.Resource.Text)
			} else {
				leftOut++
			}
		default:
			leftOut++
		}
	}
	return texts, leftOut
}

// repeatsTexts reports whether the texts already hold all of the structured
// content. Many servers send both, and a second copy would double the tokens.
func repeatsTexts(structured any, texts []string) bool {
	inTexts := func(value any) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return spells(text, value) })
	}
	if inTexts(structured) {
		return true
	}

	// The Python SDK wraps anything but an object as {"result": VALUE}, and
	// gives each member of a list a text of its own.
	object, _ := structured.(map[string]any)
	wrapped, isWrapped := object["result"]
	if !isWrapped || len(object) > 1 {
		return false
	}
	list, _ := wrapped.([]any)
	return inTexts(wrapped) || len(list) > 0 && slices.EqualFunc(texts, list, spells)
}

// spells reports whether text is value, as it stands or as JSON.
func spells(text string, value any) bool {
	if value == any(text) {
		return true
	}

	var decoded any
	err := json.Unmarshal([]byte(text), &decoded)
	return err == nil && reflect.DeepEqual(decoded, value)
}
