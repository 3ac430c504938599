package risk

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// reads judges the files that a command's arguments name, and returns what is known of their content.
func (w *walker) reads(c call) string {
	if among(c.name, `ls stat test [ file du df tree which type whereis basename dirname realpath readlink touch mkdir wc
		git-add git-rm git-check-ignore git-status git-ls-files git-log git-commit ssh-add ssh-keygen virtualenv`) || slices.Contains(c.args, "venv") {
		return ""
	}
	operands := c.operands("--env-file --exclude --exclude-dir --include --ignore --kubeconfig")
	if among(c.name, "grep egrep fgrep rg ag ack git-grep sed awk gawk jq yq") && len(operands) > 0 {
		operands = c.operands("-e -A -B -C -m -g --include --exclude --exclude-dir --glob")
		if !c.flag("-e", "-f") && len(operands) > 0 {
			operands = operands[1:] // the pattern
		}
	}
	out := ""
	for _, operand := range operands {
		if _, file, ok := strings.Cut(operand, "@"); ok && c.name == "curl" {
			operand = file
		}
		if operand = strings.TrimPrefix(operand, "if="); len(operand) < 512 && w.spend(len(w.cwd)) {
			out = taint(out, w.read(operand))
		}
	}
	return out
}

// writes judges the files that a command makes or changes.
func (w *walker) writes(c call) {
	var targets []string
	content := ""
	switch c.name {
	case "tee", "sponge":
		targets, content = c.operands(""), c.in
	case "touch", "mkdir", "mkfifo", "truncate", "fallocate", "vi", "vim", "nvim", "nano", "emacs", "ed", "ex", "dos2unix", "unix2dos", "rename":
		targets = c.operands("-r -d -t -m -s -l -c --reference")
	case "gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz", "compress", "zstd":
		if !c.flag("-c", "-l", "-t", "--stdout", "--list", "--test") {
			targets = c.operands("")
		}
	case "cp", "install", "ln", "mv", "rsync", "ditto":
		if c.name == "ln" || c.name == "mv" {
			w.temp.doubted = w.temp.doubted || w.bringsInOthers(c)
		}
		operands := c.operands("-t -S -m -o -g --target-directory --exclude --include")
		if c.name != "rsync" {
			targets = c.values("-t", "--target-directory")
		}
		if len(targets) == 0 && len(operands) > 1 {
			operands, targets = operands[:len(operands)-1], operands[len(operands)-1:]
		}
		for _, source := range operands {
			if content = w.files[w.resolve(source)]; len(targets) > 0 && strings.HasPrefix(path.Base(source), ".") {
				w.write(targets[0] + "/" + path.Base(source))
			}
			if c.name == "mv" {
				w.write(source)
			}
			if c.name == "mv" && (w.vital(w.resolve(source)) || slices.Contains(targets, "/dev/null")) || c.name == "cp" && source == "/dev/null" {
				w.flag(destroyContent)
			}
		}
	case "sed", "perl", "ruby", "yq", "awk", "gawk":
		if c.flag("-i", "--in-place", "--inplace") {
			targets = c.operands("-e -f --expression")
			if len(targets) > 0 && targets[0] == "" { // BSD's -i ''
				targets = targets[1:]
			}
			if len(targets) > 0 && !c.flag("-e", "-f", "--expression") {
				targets = targets[1:]
			}
		}
	case "dd":
		for _, arg := range c.args {
			if file, ok := strings.CutPrefix(arg, "of="); ok {
				targets = append(targets, file)
			}
		}
	case "tar", "bsdtar":
		if c.flag("-x", "--extract") || len(c.args) > 0 && strings.HasPrefix(c.args[0], "x") {
			targets = c.values("-C", "--directory")
		}
	case "ssh-keygen":
		if !c.flag("-l", "-y", "-e", "-F") {
			targets = c.values("-f")
		}
	case "unzip":
		targets = c.values("-d")
	case "sort", "gcc", "cc", "go", "gpg", "patch":
		targets = c.values("-o", "--output")
	case "curl", "wget":
		targets, content = c.values("-o", "--output"), fetched
		if c.name == "wget" {
			targets = c.values("-O", "--output-document", "-P", "--directory-prefix")
		}
		for _, arg := range c.args {
			if url, _, _ := strings.Cut(arg, "?"); strings.Contains(url, "/") && (c.name == "wget" || c.flag("-O", "--remote-name")) {
				w.files[w.resolve(path.Base(url))] = fetched
			}
		}
	}
	for _, target := range targets {
		if w.write(target); content != "" {
			w.files[w.resolve(target)] = content
		}
	}
}

// fileTool judges the tools that delete files or change who may use them, and reports whether c is one.
func (w *walker) fileTool(c call) bool {
	switch c.name {
	case "rm", "unlink", "rimraf":
		recursive := c.flag("-r", "-R", "--recursive") || c.name == "rimraf"
		if c.flag("--no-preserve-root") {
			w.flag(wipeRoot)
		}
		if w.allTemporary(c.operands("")) || len(c.operands("")) == 0 && !w.bulk && c.flag("--help") {
			return true
		}
		for _, name := range c.operands("") {
			w.remove(name, recursive)
		}
		if recursive {
			w.flag(recursiveDelete)
		} else if w.bulk {
			w.flag(bulkDelete)
		}
	case "rmdir", "trash", "trash-put":
		for _, name := range c.operands("") {
			w.write(name)
		}
		if w.bulk {
			w.flag(bulkDelete)
		}
	case "truncate", "shred":
		return w.allTemporary(c.operands("-s -n --size --iterations"))
	case "chmod":
		w.chmod(c)
	case "kill":
		w.kill(c)
	default:
		return false
	}
	return true
}

func (w *walker) remove(name string, recursive bool) {
	file := w.resolve(name)
	switch {
	case name == "":
	case recursive && w.vital(file), file == "/*":
		w.flag(wipeRoot)
	case recursive:
		if w.own(file, nil) {
			w.flag(nightjarFiles)
		}
		w.flag(recursiveDelete)
		if !disk(file) && !w.ours(file) && known(file) {
			w.write(name)
		}
	case w.bulk || sweeping(name):
		w.flag(bulkDelete)
	case !w.ours(file):
		w.flag(outsideDelete)
	}
	if !recursive && !disk(file) {
		w.write(name)
	}
}

// empty judges a redirection that only empties a file, as ": > file" does.
func (w *walker) empty(name string) {
	file := w.resolve(name)
	if _, ok := inHome(file); ok && !w.ours(file) && !w.own(file, nil) && !w.startup(file) && !credential(file) {
		w.flag(destroyContent)
	}
}

// sweeping reports whether an argument may name any number of files, of any name.
func sweeping(name string) bool {
	base := strings.TrimPrefix(path.Base(name), ".")
	return name != "" && !known(name[:1]) || base != "" && (base[0] == '*' || !known(base[:1]))
}

func (w *walker) chmod(c call) {
	var mode string
	var files []string
	for _, arg := range c.args {
		switch {
		case strings.HasPrefix(arg, "--") || len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "Rcfvh") == "":
		case mode == "" && !c.flag("--reference"):
			mode = arg
		default:
			files = append(files, arg)
		}
	}
	if openMode(mode) {
		w.flag(openPermissions)
	}
	if w.allTemporary(files) {
		return
	}
	runnable := among(mode, "+x u+x a+x ug+x")
	if w.bulk || c.flag("-R", "--recursive") || !runnable && slices.ContainsFunc(files, sweeping) {
		w.flag(bulkPermissions)
	}
	for _, name := range files {
		if file := w.resolve(name); disk(file) || !w.ours(file) && !runnable {
			w.flag(bulkPermissions)
		} else {
			w.write(name)
		}
	}
}

// openMode reports whether a mode lets everyone write, sets a user or group id, or locks the owner out.
func openMode(mode string) bool {
	if bits, err := strconv.ParseUint(mode, 8, 32); err == nil {
		return bits&0o6002 != 0 || bits&0o700 == 0
	}
	for clause := range strings.SplitSeq(mode, ",") {
		if i := strings.IndexAny(clause, "+="); i >= 0 {
			who := clause[:i]
			what, _, _ := strings.Cut(clause[i:], "-")
			if strings.Contains(what, "s") || strings.ContainsAny(who, "oa") && strings.ContainsAny(what, "wug") {
				return true
			}
		}
	}
	return !known(mode)
}

func (w *walker) kill(c call) {
	signal, targets := "", c.args
	if len(targets) > 1 && among(targets[0], "-s -n --signal") {
		signal, targets = targets[1], targets[2:]
	} else if len(targets) > 0 && strings.HasPrefix(targets[0], "-") {
		signal, targets = targets[0][1:], targets[1:]
	}
	switch {
	case among(signal, "0 l L -list -table"):
	case slices.Contains(targets, "-1") || slices.Contains(targets, "1") && among(signal, "9 KILL SIGKILL"):
		w.flag(killAll)
	case len(targets) > 0 && !slices.ContainsFunc(targets, func(t string) bool { return t != ownJob && !strings.HasPrefix(t, "%") }):
	default:
		w.flag(killProcess)
	}
}

// ownJob is the value of $!: a process that this command line started is its own to end.
const ownJob = "$!"
