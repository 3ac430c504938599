package tools

import "strings"

// Traits say what a built-in tool can do, so that no caller needs to know tools by name.
type Traits struct {
	RunsCommands bool // it starts a process, and so needs the sandbox
	WritesFiles  bool // it can change files, by itself or through a command
	ReadOnly     bool // it only reads local files
	UsesWeb      bool // it fetches addresses, under WebAllow

	// CommandArgument names the argument that is a shell command, if there is one.
	CommandArgument string

	searches bool
}

// TraitsOf returns a built-in tool's traits. Any other tool has none.
func TraitsOf(name string) Traits {
	t, _ := find(name)
	return t.traits
}

// Command returns the shell command of a call, if it has one.
func (t Traits) Command(args map[string]any) (command string, ok bool) {
	if t.CommandArgument == "" {
		return "", false
	}
	command, ok = args[t.CommandArgument].(string)
	return command, ok
}

// OnlySearches reports whether a call does nothing but look for its arguments in
// files. Text in its result then comes from those files, even if it is also an argument.
func (t Traits) OnlySearches(args map[string]any) bool {
	command, isCommand := t.Command(args)
	if !isCommand {
		return t.searches
	}
	// --label makes grep print an argument of its own.
	return strings.HasPrefix(command, "grep ") && !strings.ContainsAny(command, ";&|<>$`\n") && !strings.Contains(command, "--label")
}
