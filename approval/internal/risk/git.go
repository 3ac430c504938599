package risk

import (
	"path"
	"slices"
	"strings"
)

// git turns "git OPTIONS push ..." into a call of git-push.
func (w *walker) git(c call) call {
	rest := afterOptions(c.args, "-C -c --git-dir --work-tree --namespace --config-env")
	for _, setting := range c.before(rest).values("-c") {
		key, value, _ := strings.Cut(strings.ToLower(setting), "=")
		if strings.HasPrefix(key, "alias.") {
			w.flag(hiddenCode)
		} else if among(key, "core.pager core.editor core.sshcommand core.fsmonitor diff.external sequence.editor") {
			w.script(value, "")
		}
	}

	if len(rest) == 0 {
		return c
	}

	if !known(rest[0]) {
		w.flag(dynamicCommand)
	}
	w.Commands = append(w.Commands, append([]string{"git"}, rest...))
	sub := call{name: "git-" + rest[0], args: rest[1:], in: c.in}
	return sub.withoutValues(gitTextOptions(rest[0]))
}

// gitTextOptions lists a sub-command's options whose value is a name or a message.
func gitTextOptions(subcommand string) string {
	switch subcommand {
	case "checkout":
		return "-b -B --orphan"
	case "switch":
		return "-c -C --create --force-create --orphan"
	case "restore":
		return "-s --source"
	case "commit", "tag", "stash", "notes":
		return "-m --message"
	case "clean":
		return "-e --exclude"
	case "push":
		return "-o --push-option"
	case "branch":
		return "-u --set-upstream-to"
	}
	return ""
}

// overwritesFiles reports whether a git call puts stored content over files in the work tree.
func (c call) overwritesFiles() bool {
	operands := c.operands("")
	switch c.name {
	case "git-restore":
		onlyIndex := c.hasOption("-S", "--staged") && !c.hasOption("-W", "--worktree")
		return !onlyIndex && (len(operands) > 0 || c.hasOption("-p", "--patch", "--pathspec-from-file"))
	case "git-checkout":
		if c.hasOption("-p", "--patch", "--ours", "--theirs", "--pathspec-from-file") {
			return true
		}
		if i := slices.Index(c.args, "--"); i >= 0 {
			return i < len(c.args)-1
		}
		// One operand is a branch or a file, and only the repository knows which.
		return len(operands) > 1 || len(operands) == 1 && !c.hasOption("-b", "-B", "-t", "--track", "--detach") && looksLikeFile(operands[0])
	}
	return false
}

// looksLikeFile tells src/a.go and docs/ from main, fix/login, v1.2 and release/2.x.
func looksLikeFile(name string) bool {
	if hasPrefix(name, ". / :") || strings.HasSuffix(name, "/") || strings.ContainsAny(name, "*?") {
		return true
	}
	extension := strings.TrimPrefix(path.Ext(name), ".")
	return extension != "" && extension != "x" && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") == ""
}
