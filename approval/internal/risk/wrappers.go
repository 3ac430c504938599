package risk

import (
	"slices"
	"strings"
	"sync"
)

const shells = "sh bash zsh dash ksh mksh ash fish csh tcsh yash posh rbash"

// wrapper describes a program that runs the rest of its arguments.
type wrapper struct {
	valued string // options that take a value
	skip   int    // operands of its own before the command
	script string // options whose value is shell text
	joins  bool   // it hands the command to a shell as one line
	rule   string // what using it amounts to
}

// wrappers holds them by name, or by name and sub-command, as in uv:run.
var wrappers = sync.OnceValue(func() map[string]wrapper {
	const runOptions = `-e -v -p -u -w -m -h -l -a -c -f --env --env-file --volume --publish --user --workdir --name --network --net --mount
		--entrypoint --platform --memory --cpus --label --hostname --restart --gpus --device --cap-add --cap-drop --add-host --pull`
	table := map[string]wrapper{}
	for names, how := range map[string]wrapper{
		"sudo doas run0 pkexec gksudo gksu kdesu dzdo pfexec sudoedit": {rule: privilege,
			valued: "-u -g -p -C -D -R -r -t -T -U --user --group --host --prompt --chdir --role --type"},
		"su runuser sg newgrp":                         {rule: privilege, script: "-c --command", valued: "-s -g -G -u --shell --user", skip: 1},
		"chroot gosu su-exec setuidgid arch-chroot":    {rule: privilege, skip: 1},
		"nsenter unshare setpriv capsh systemd-nspawn": {rule: privilege, valued: "-t -S -G -D --target"},
		"systemd-run start-stop-daemon daemonize":      {rule: serviceControl, valued: "-u -p -E --unit --property"},
		"env": {valued: "-u -C -a --unset --chdir", script: "-S --split-string"},
		"command builtin nohup setsid busybox toybox chronic":                                                               {},
		"unbuffer fakeroot eatmydata caffeinate torsocks proxychains proxychains4 valgrind firejail catchsegv nocache ifne": {},
		"exec":                          {valued: "-a"},
		"time":                          {valued: "-f -o --format --output"},
		"nice ionice":                   {valued: "-n -c --adjustment --class --classdata"},
		"stdbuf":                        {valued: "-i -o -e"},
		"timeout":                       {valued: "-s -k --signal --kill-after", skip: 1},
		"taskset chrt faketime setarch": {skip: 1},
		"flock":                         {valued: "-w -E --timeout --wait", skip: 1, script: "-c --command"},
		"strace ltrace":                 {valued: "-e -o -p -s -u -E -P"},
		"prlimit numactl cpulimit xvfb-run dbus-run-session systemd-inhibit systemd-cat": {valued: "-l -N -m -s -t"},
		"sshpass":           {valued: "-p -f -d -P"},
		"watch":             {valued: "-n --interval", joins: true},
		"entr watchexec":    {valued: "-e -w", joins: true},
		"script":            {script: "-c --command", skip: 9},
		"nix-shell":         {script: "--run --command", skip: 9},
		"screen":            {valued: "-S -c -t -X -r"},
		"npx bunx uvx pnpx": {valued: "-p --package --from --with", script: "-c --call"},
		"uv:run poetry:run pipenv:run pdm:run hatch:run pipx:run rye:run pixi:run conda:run mamba:run micromamba:run": {
			valued: "-n -p --name --prefix --with --python --project --directory --extra --group"},
		"bundle:exec npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx rbenv:exec pyenv:exec asdf:exec": {},
		"direnv:exec aws-vault:exec": {skip: 1},
		"docker:exec podman:exec nerdctl:exec docker-compose:exec docker:run podman:run nerdctl:run docker-compose:run": {valued: runOptions, skip: 1},
		"kubectl:exec oc:exec lxc:exec incus:exec":                                                  {valued: "-n -c --namespace --container --context", skip: 1},
		"tmux:new tmux:new-session tmux:new-window tmux:split-window tmux:run-shell tmux:send-keys": {valued: "-s -n -t -c", joins: true},
		"ssh autossh mosh rsh dbclient": {rule: remoteShell, skip: 1, joins: true,
			valued: "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"},
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = how
		}
	}
	return table
})

// unwrap judges the command that a wrapper runs, and reports whether c is one.
func (w *walker) unwrap(c call) (string, bool) {
	switch c.name {
	case "find":
		return w.find(c), true
	case "xargs", "parallel":
		return w.xargs(c), true
	case "fd", "fdfind":
		if i := slices.IndexFunc(c.args, func(a string) bool { return among(a, "-x -X --exec --exec-batch") }); i >= 0 {
			w.each(append(slices.Clone(c.args[i+1:]), "{}"), "{}", "./"+unknown)
		}
		return unknown, true
	case "command":
		if len(c.args) > 0 && among(c.args[0], "-v -V") {
			return unknown, true
		}
	case "sudo":
		if len(c.args) == 1 && among(c.args[0], "-l -ll --list -k -K") {
			return unknown, true
		}
	case "screen":
		if c.hasOption("-X") {
			return "", false
		}
	case "ssh":
		if len(c.args) > 0 && among(c.args[0], "-V -G -Q") {
			return unknown, true
		}
	}

	args := c.args
	how, ok := wrappers()[c.name]
	if !ok {
		if len(args) > 1 && among(args[0], "compose container") {
			args = args[1:]
		}
		if len(args) == 0 {
			return "", false
		}

		how, ok = wrappers()[c.name+":"+args[0]]
		if !ok {
			return "", false
		}

		args = args[1:]
		if how.skip > 0 {
			w.byPattern(call{name: c.name, args: c.args[:len(c.args)-len(afterOptions(args, how.valued))]})
		}
	}

	if how.rule != "" {
		defer w.flag(how.rule) // last, so that what it runs is named first
	}

	script := strings.Fields(how.script)
	rest := afterOptions(args, how.valued+" "+how.script)
	for range how.skip {
		if len(rest) > 0 && (c.name != "runuser" || !c.hasOption("-u")) {
			rest = afterOptions(rest[1:], how.valued+" "+how.script)
		}
	}

	if c.name == "su" {
		rest = nil
	}
	own := call{args: args[:len(args)-len(rest)]}
	if texts := own.values(script...); len(texts) > 0 {
		return w.script(strings.Join(append(texts, rest...), " "), c.in), true
	}

	for len(rest) > 0 && (rest[0] == "-" || strings.IndexByte(rest[0], '=') > 0 && !how.joins) {
		name, value, _ := strings.Cut(rest[0], "=")
		w.set(name, value)
		rest = rest[1:]
	}

	switch {
	case len(rest) == 0 && how.rule != "" && c.in != "":
		return w.piped(c.in), true // it starts a shell
	case len(rest) == 0 && c.name == "env":
		return secret, true
	case how.joins:
		return w.script(strings.Join(rest, " "), c.in), true
	case among(c.name, "npx bunx pnpx") && len(rest) > 0 && strings.LastIndexByte(rest[0], '@') > 0:
		rest = append([]string{rest[0][:strings.LastIndexByte(rest[0], '@')]}, rest[1:]...)
	}
	return w.run(rest, c.in), true
}

// shell judges what sh and its kin are given: text, a file or their input.
func (w *walker) shell(c call) string {
	rest := c.args
	inline := false
	fromInput := false
	for len(rest) > 0 && (hasPrefix(rest[0], "- +")) {
		option := call{args: rest[:1]}
		inline = inline || option.hasOption("-c") || rest[0] == "--command"
		fromInput = fromInput || option.hasOption("-s")
		if len(rest) > 1 && (among(rest[0], "+o +O --rcfile --init-file") || option.hasOption("-o", "-O")) {
			rest = rest[1:]
		}
		rest = rest[1:]
	}

	cwd := w.cwd
	defer func() { w.cwd = cwd }()

	switch {
	case inline && len(rest) > 0:
		defer w.bind(rest[min(2, len(rest)):])()
		if len(rest) > 1 {
			w.vars["0"] = rest[1]
			defer delete(w.vars, "0")
		}
		return w.script(rest[0], c.in)
	case len(rest) == 0 || fromInput:
		return w.piped(c.in)
	}
	w.runFile(rest[0], call{args: rest[1:], in: c.in}, true)
	return unknown
}

// piped judges text that a shell reads as its script.
func (w *walker) piped(text string) string {
	switch {
	case strings.Contains(text, fetched):
		w.flag(remoteCode)
	case text != "" && strings.Trim(text, marks+"\n") == "":
		w.flag(hiddenCode)
	case text != "":
		return w.script(text, "")
	}
	return unknown
}

// runFile judges running a file, as far as the same command line wrote or fetched it.
func (w *walker) runFile(name string, c call, asShell bool) {
	file := w.resolve(name)
	text := w.files[file]
	if among(file, "/dev/stdin /dev/fd/0 /proc/self/fd/0") {
		text = c.in
	}
	first, _, _ := strings.Cut(text, "\n")
	if asShell || !strings.HasPrefix(first, "#!") || strings.Contains(first, "sh") {
		defer w.bind(c.args)()
		w.piped(text)
	}
}

// embedded judges the commands that a tool's options tell it to run.
func (w *walker) embedded(c call) {
	var texts []string
	switch c.name {
	case "tar":
		texts = c.values("--to-command", "--use-compress-program", "-I")
		for _, action := range c.values("--checkpoint-action") {
			texts = append(texts, strings.TrimPrefix(action, "exec="))
		}
	case "rg":
		texts = c.values("--pre", "--hostname-bin")
	case "sort":
		texts = c.values("--compress-program")
	case "split":
		texts = c.values("--filter")
	case "man", "ag":
		texts = c.values("--pager", "-P")
	case "rsync":
		texts = c.values("--rsync-path")
	case "hyperfine", "concurrently":
		texts = c.operands("-w -r -n --warmup --runs")
	case "git-rebase", "git-difftool":
		texts = c.values("-x", "--exec", "--extcmd")
	case "git-submodule", "git-bisect":
		if i := slices.IndexFunc(c.args, func(a string) bool { return a == "foreach" || a == "run" }); i >= 0 {
			texts = []string{strings.Join(afterOptions(c.args[i+1:], ""), " ")}
		}
	case "vi", "vim", "nvim", "ex", "sqlite", "psql", "mysql", "gdb":
		for _, arg := range c.args {
			for _, escape := range []string{"!", ":!", "+!", `\!`, ".shell ", ".system ", "shell "} {
				if text, ok := strings.CutPrefix(arg, escape); ok {
					texts = append(texts, text)
				}
			}
		}
	case "sed":
		for _, arg := range c.args {
			if text, ok := strings.CutPrefix(strings.TrimLeft(arg, "0123456789$"), "e "); ok {
				texts = append(texts, text)
			} else if sedRunsItsInput(arg) {
				w.flag(hiddenCode)
			}
		}
	}

	for _, text := range texts {
		w.script(text, "")
	}
}

// sedRunsItsInput reports whether a sed script is the command e, or a substitution with that flag.
func sedRunsItsInput(script string) bool {
	isSubstitution := strings.HasPrefix(script, "s/") && strings.Count(script, "/") == 3
	flags := script[strings.LastIndexByte(script, '/')+1:]
	return script == "e" || isSubstitution && hasPrefix(flags+";", "e; ge; eg;")
}
