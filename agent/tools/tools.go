// Package tools holds the tools that a model can call: the built-in ones, which
// work in a Box, and those of MCP servers. It judges no call; it only keeps
// each within what the job grants.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// maxResult bounds the text that one call gives the model, in bytes.
const maxResult = 50_000

type tool struct {
	name        string
	description string
	properties  string // JSON Schema, as few bytes as will do: every request carries it
	required    string
	traits      Traits
	run         func(*Box, context.Context, *arguments) (output, error)
}

// output is a tool's answer. The model gets it as JSON.
type output interface {
	// result fills in all of a Result but its Text.
	result() Result
}

var builtin = [...]tool{
	{
		name:        "terminal",
		description: "Run a bash command. Each call is a fresh shell; background processes end with it.",
		properties:  `"command":{"type":"string"},"timeout":{"type":"integer","description":"Seconds, default 180"}`,
		required:    `"command"`,
		traits:      Traits{RunsCommands: true, WritesFiles: true, CommandArgument: "command"},
		run:         (*Box).terminal,
	},
	{
		name:        "read_file",
		description: "Read a text file. Lines come as N|text.",
		properties:  `"path":{"type":"string"},"offset":{"type":"integer","description":"First line, from 1"},"limit":{"type":"integer","description":"Most lines"}`,
		required:    `"path"`,
		traits:      Traits{ReadOnly: true},
		run:         (*Box).readFile,
	},
	{
		name:        "write_file",
		description: "Create or overwrite a file, with its folders.",
		properties:  `"path":{"type":"string"},"content":{"type":"string"}`,
		required:    `"path","content"`,
		traits:      Traits{WritesFiles: true},
		run:         (*Box).writeFile,
	},
	{
		name:        "patch",
		description: "Replace exact text in a file. old_string must occur once, unless replace_all.",
		properties:  `"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}`,
		required:    `"path","old_string","new_string"`,
		traits:      Traits{WritesFiles: true},
		run:         (*Box).patch,
	},
	{
		name:        "search_files",
		description: "Find lines by regex, or with target=files, file names by glob.",
		properties:  `"pattern":{"type":"string"},"target":{"type":"string","enum":["content","files"]},"path":{"type":"string"},"file_glob":{"type":"string"}`,
		required:    `"pattern"`,
		traits:      Traits{ReadOnly: true, searches: true},
		run:         (*Box).searchFiles,
	},
	{
		name:        "execute_code",
		description: "Run a Python 3 script and get what it prints.",
		properties:  `"code":{"type":"string"}`,
		required:    `"code"`,
		traits:      Traits{RunsCommands: true, WritesFiles: true},
		run:         (*Box).executeCode,
	},
	{
		name:        "web_extract",
		description: "Get the readable text of up to 5 web pages.",
		properties:  `"urls":{"type":"array","items":{"type":"string"}}`,
		required:    `"urls"`,
		traits:      Traits{UsesWeb: true},
		run:         (*Box).webExtract,
	},
}

func find(name string) (tool, bool) {
	for _, t := range builtin {
		if t.name == name {
			return t, true
		}
	}
	return tool{}, false
}

// Names lists the built-in tools. The first five are a job's default.
func Names() []string {
	names := make([]string, len(builtin))
	for i, t := range builtin {
		names[i] = t.name
	}
	return names
}

// Spec describes a built-in tool to the model.
func Spec(name string) (llm.Tool, bool) {
	t, ok := find(name)
	if !ok {
		return llm.Tool{}, false
	}
	schema := `{"type":"object","properties":{` + t.properties + `},"required":[` + t.required + `]}`
	return llm.Tool{Name: name, Description: t.description, Parameters: json.RawMessage(schema)}, true
}

// Result is what a call of a built-in tool gave.
type Result struct {
	// Text is for the model: a JSON object.
	Text string
	// Data is only the outside text in it, which can ground a value: no JSON, line
	// numbers, paths, addresses or notes of ours. All that a command prints counts,
	// even if the command is an echo.
	Data string
	// Refused wraps ErrRefused if a part of the call was refused, such as one address of several.
	Refused error
	// RefusalHint is a line of a command's output which suggests that the sandbox refused it something.
	RefusalHint string
}

// Run runs a built-in tool. An error is our own text, fit for the model, and wraps
// ErrRefused or ErrCannotConfine if the call was refused. A command that fails or
// times out is a result, not an error.
func (b *Box) Run(ctx context.Context, name string, args map[string]any) (Result, error) {
	t, ok := find(name)
	if !ok {
		return Result{}, fmt.Errorf("there is no tool %q", name)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}

	out, err := t.run(b, ctx, &arguments{values: args})
	if err != nil {
		return Result{}, err
	}
	result := out.result()
	result.Text, err = toJSON(out)
	return result, err
}

// Call is Run, for a caller that wants only the text.
func (b *Box) Call(ctx context.Context, name string, args map[string]any) (string, error) {
	result, err := b.Run(ctx, name, args)
	return result.Text, err
}

// Data recovers Result.Data from the text that a built-in or MCP tool gave the model.
func Data(name, result string) string {
	var out output
	switch name {
	case "terminal", "execute_code":
		out = &commandOutput{}
	case "read_file":
		out = &readOutput{}
	case "search_files":
		out = &searchOutput{}
	case "web_extract":
		out = &webOutput{}
	default:
		out = &otherOutput{}
	}

	if json.Unmarshal([]byte(result), out) != nil {
		return ""
	}
	return out.result().Data
}

// otherOutput is the part of an MCP tool's text that holds its answer.
type otherOutput struct{ Result string }

func (o otherOutput) result() Result { return Result{Data: o.Result} }

func toJSON(value any) (string, error) {
	encoded, err := plainjson.Marshal(value)
	return string(encoded), err
}

// clip cuts text to at most limit bytes, between characters.
func clip(text string, limit int) (clipped string, cut bool) {
	if len(text) <= limit {
		return text, false
	}
	return strings.ToValidUTF8(text[:limit], ""), true
}
