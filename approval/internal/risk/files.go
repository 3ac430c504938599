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
		if !c.hasOption("-e", "-f") && len(operands) > 0 {
			operands = operands[1:] // the pattern
		}
	}

	out := ""
	for _, operand := range operands {
		if _, file, ok := strings.Cut(operand, "@"); ok && c.name == "curl" {
			operand = file
		}
		operand = strings.TrimPrefix(operand, "if=")
		if len(operand) < 512 && w.spend(len(w.cwd)) {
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
		targets = c.operands("")
		content = c.in
	case "touch", "mkdir", "mkfifo", "truncate", "fallocate", "vi", "vim", "nvim", "nano", "emacs", "ed", "ex", "dos2unix", "unix2dos", "rename":
		targets = c.operands("-r -d -t -m -s -l -c --reference")
	case "gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz", "compress", "zstd":
		if !c.hasOption("-c", "-l", "-t", "--stdout", "--list", "--test") {
			targets = c.operands("")
		}
	case "cp", "install", "ln", "mv", "rsync", "ditto":
		targets, content = w.copies(c)
	case "sed", "perl", "ruby", "yq", "awk", "gawk":
		if c.hasOption("-i", "--in-place", "--inplace") {
			targets = c.operands("-e -f --expression")
			if len(targets) > 0 && targets[0] == "" { // BSD's -i ''
				targets = targets[1:]
			}
			if len(targets) > 0 && !c.hasOption("-e", "-f", "--expression") {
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
		if c.hasOption("-x", "--extract") || len(c.args) > 0 && strings.HasPrefix(c.args[0], "x") {
			targets = c.values("-C", "--directory")
		}
	case "ssh-keygen":
		if !c.hasOption("-l", "-y", "-e", "-F") {
			targets = c.values("-f")
		}
	case "unzip":
		targets = c.values("-d")
	case "sort", "gcc", "cc", "go", "gpg", "patch":
		targets = c.values("-o", "--output")
	case "curl", "wget":
		targets = c.values("-o", "--output")
		content = fetched
		if c.name == "wget" {
			targets = c.values("-O", "--output-document", "-P", "--directory-prefix")
		}
		for _, arg := range c.args {
			if url, _, _ := strings.Cut(arg, "?"); strings.Contains(url, "/") && (c.name == "wget" || c.hasOption("-O", "--remote-name")) {
				w.files[w.resolve(path.Base(url))] = fetched
			}
		}
	}

	for _, target := range targets {
		w.write(target)
		if content != "" {
			w.files[w.resolve(target)] = content
		}
	}
}

// copies judges the sources of cp, mv and their kin. It returns the targets, and what is known of their content.
func (w *walker) copies(c call) (targets []string, content string) {
	if c.name == "ln" || c.name == "mv" {
		w.temp.doubted = w.temp.doubted || w.bringsInOthers(c)
	}

	if c.name == "install" && slices.ContainsFunc(c.values("-m", "--mode"), openMode) {
		w.flag(openPermissions)
	}

	sources := c.operands("-t -S -m -o -g --target-directory --exclude --include")
	if c.name != "rsync" {
		targets = c.values("-t", "--target-directory")
	}
	if last := len(sources) - 1; len(targets) == 0 && last > 0 {
		targets = sources[last:]
		sources = sources[:last]
	}

	for _, source := range sources {
		content = w.files[w.resolve(source)]
		// Copied into a home, a dotfile may be one that runs at login.
		if len(targets) > 0 && strings.HasPrefix(path.Base(source), ".") {
			w.write(targets[0] + "/" + path.Base(source))
		}
		if c.name == "mv" {
			w.write(source)
		}

		movesAway := c.name == "mv" && (w.isVital(w.resolve(source)) || slices.Contains(targets, "/dev/null"))
		empties := c.name == "cp" && source == "/dev/null"
		if movesAway || empties {
			w.flag(destroyContent)
		}
	}
	return targets, content
}

// fileTool judges the tools that delete files or change who may use them, and reports whether c is one.
func (w *walker) fileTool(c call) bool {
	switch c.name {
	case "rm", "unlink", "rimraf":
		recursive := c.hasOption("-r", "-R", "--recursive") || c.name == "rimraf"
		if c.hasOption("--no-preserve-root") {
			w.flag(wipeRoot)
		}
		if w.allTemporary(c.operands("")) || len(c.operands("")) == 0 && !w.bulk && c.hasOption("--help") {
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
	case recursive && w.isVital(file), file == "/*":
		w.flag(wipeRoot)
	case recursive:
		if w.belongsToNightjar(file, nil) {
			w.flag(nightjarFiles)
		}
		w.flag(recursiveDelete)
		if !isDisk(file) && !w.belongsToJob(file) && known(file) {
			w.write(name)
		}
	case w.bulk || namesManyFiles(name):
		w.flag(bulkDelete)
	case !w.belongsToJob(file):
		w.flag(outsideDelete)
	}

	if !recursive && !isDisk(file) {
		w.write(name)
	}
}

// empty judges a redirection that only empties a file, as ": > file" does.
func (w *walker) empty(name string) {
	file := w.resolve(name)
	if _, ok := inHome(file); ok && !w.belongsToJob(file) && !w.belongsToNightjar(file, nil) && !w.isStartupFile(file) && !isCredential(file) {
		w.flag(destroyContent)
	}
}

// namesManyFiles reports whether an argument may name any number of files, of any name.
func namesManyFiles(name string) bool {
	base := strings.TrimPrefix(path.Base(name), ".")
	return name != "" && !known(name[:1]) || base != "" && (base[0] == '*' || !known(base[:1]))
}

func (w *walker) chmod(c call) {
	var mode string
	var files []string
	for _, arg := range c.args {
		switch {
		case strings.HasPrefix(arg, "--") || len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "Rcfvh") == "":
			// It is an option, and no mode such as -x.
		case mode == "" && !c.hasOption("--reference"):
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
	if w.bulk || c.hasOption("-R", "--recursive") || !runnable && slices.ContainsFunc(files, namesManyFiles) {
		w.flag(bulkPermissions)
	}

	for _, name := range files {
		if file := w.resolve(name); isDisk(file) || !w.belongsToJob(file) && !runnable {
			w.flag(bulkPermissions)
		} else {
			w.write(name)
		}
	}
}

// openMode reports whether a mode lets everyone write, sets a user or group id, or locks the owner out.
func openMode(mode string) bool {
	if bits, err := strconv.ParseUint(mode, 8, 32); err == nil {
		const setID, othersWrite, owner = 0o6000, 0o002, 0o700
		return bits&(setID|othersWrite) != 0 || bits&owner == 0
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
	signal := ""
	targets := c.args
	if len(targets) > 1 && among(targets[0], "-s -n --signal") {
		signal = targets[1]
		targets = targets[2:]
	} else if len(targets) > 0 && strings.HasPrefix(targets[0], "-") {
		signal = targets[0][1:]
		targets = targets[1:]
	}

	isOthers := func(target string) bool { return target != ownJob && !strings.HasPrefix(target, "%") }
	switch {
	case among(signal, "0 l L -list -table"):
		// It sends no signal.
	case slices.Contains(targets, "-1") || slices.Contains(targets, "1") && among(signal, "9 KILL SIGKILL"):
		w.flag(killAll)
	case len(targets) == 0 || slices.ContainsFunc(targets, isOthers):
		w.flag(killProcess)
	}
}

// ownJob is the value of $!: a process that this command line started is its own to end.
const ownJob = "$!"
