package llm

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// extraPaths says where the other APIs keep a field of Chat Completions. A
// server can move us to Responses unasked, and extra_body must still work there.
var extraPaths = map[string]map[string]string{
	modeResponses: {
		"reasoning_effort":      "reasoning.effort",
		"verbosity":             "text.verbosity",
		"max_tokens":            "max_output_tokens",
		"max_completion_tokens": "max_output_tokens",
	},
	modeAnthropic: {"reasoning_effort": "output_config.effort"},
}

// extraPatches returns the setting extra_body as it applies to this request.
func (x *exchange) extraPatches() (patches []patch) {
	for key, value := range x.extra.ForEach {
		switch {
		case len(x.req.Tools) == 0 && (key.Str == "tool_choice" || key.Str == "parallel_tool_calls"):
			// Servers refuse these in a request without tools.
		case value.IsObject() && (key.Str == "text" || key.Str == "output_config"):
			// These also hold the reply's format, which must not be overwritten.
			for name, field := range value.ForEach {
				patches = append(patches, patch{key.Str + "." + escapeKey(name.Str), []byte(field.Raw)})
			}
		default:
			path := cmp.Or(extraPaths[x.mode()][key.Str], escapeKey(key.Str))
			patches = append(patches, patch{path, []byte(value.Raw)})
		}
	}
	return patches
}

// extraMaxTokens is the limit on the reply that extra_body sets, or zero.
func (x *exchange) extraMaxTokens() int {
	limits := gjson.GetMany(x.extra.Raw, "max_tokens", "max_completion_tokens", "max_output_tokens")
	return int(max(limits[0].Int(), limits[1].Int(), limits[2].Int()))
}
