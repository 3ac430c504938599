package catalog

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// use is a file or folder whose content a command line executes.
type use struct {
	path   string
	loader string // the program or variable that loads it unasked; empty if the line runs it
}

// loadedFromCurrentFolder has programs that execute what they find in their current
// folder, and a file by which they do. No setting stops that and leaves them working.
var loadedFromCurrentFolder = map[string]string{
	"git": ".git/config", "hg": ".hg/hgrc",
	"npx": "node_modules", "bun": "bunfig.toml", "deno": "deno.json",
	"pytest": "conftest.py", "tox": "tox.ini", "uv": "pyproject.toml", "poetry": "pyproject.toml", "pipenv": "Pipfile",
	"bundle": "Gemfile", "rake": "Rakefile", "composer": "composer.json",
	"go": "go.mod", "cargo": "Cargo.toml", "mvn": "pom.xml", "gradle": "build.gradle", "cmake": "CMakeLists.txt", "just": "justfile",
	"R": ".Rprofile", "Rscript": ".Rprofile",
	"docker-compose": "compose.yaml", "ansible-playbook": "ansible.cfg", "terraform": "main.tf",
}

// lineReader collects what a shell line uses. It reads the line only, not the files.
type lineReader struct {
	dir  string // follows cd
	env  []string
	uses []use
}

// filesUsed lists what a shell line plainly executes when it starts in dir.
func filesUsed(line, dir string, env []string) []use {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}

	r := &lineReader{dir: dir, env: env}
	variables := &expand.Config{Env: expand.ListEnviron(append(slices.Clip(env), "PWD="+dir)...)}
	for node := range syntax.Preorder(parsed) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}

		var words []string
		for _, assign := range call.Assigns {
			words = append(words, assign.Name.Value+"=")
		}
		for _, arg := range call.Args {
			word, _ := expand.Literal(variables, arg) // what only a run can know names no file
			words = append(words, word)
		}
		r.command(words)
	}
	return r.uses
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (r *lineReader) runs(file string) {
	path := resolve(r.dir, file)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		r.uses = append(r.uses, use{path: path})
	}
}

func (r *lineReader) loads(loader, file string) {
	r.uses = append(r.uses, use{path: resolve(r.dir, file), loader: loader})
}

// command reads one simple command.
func (r *lineReader) command(words []string) {
	start := slices.IndexFunc(words, func(word string) bool { return !isWrapperWord(word) })
	if start < 0 {
		return
	}
	wrappers := words[:start]
	name := words[start]
	args := words[start+1:]

	if strings.Contains(name, "/") {
		r.runs(name)
	}
	program := filepath.Base(name)
	if program != "." {
		program = strings.TrimRight(program, "0123456789.") // python3.12 is python
	}
	if slices.Contains(wrappers, "uv") {
		r.loads("uv", loadedFromCurrentFolder["uv"])
	}
	if file, ok := loadedFromCurrentFolder[program]; ok {
		r.loads(program, resolve(resolve(r.dir, optionValue(args, "-C")), file))
	}

	switch program {
	case "cd":
		r.dir = resolve(r.dir, words[len(words)-1])
	case "make":
		makefile := optionValue(args, "-f")
		if makefile == "" {
			makefile = "Makefile"
		}
		r.runs(resolve(resolve(r.dir, optionValue(args, "-C")), makefile))
	case "npm", "yarn", "pnpm":
		r.runs("package.json")
	case "docker":
		if slices.Contains(args, "compose") && optionValue(args, "-f") == "" {
			r.loads("docker compose", "compose.yaml")
		}
	case "awk", "jq", "sed":
		if file := optionValue(args, "-f"); file != "" {
			r.runs(file)
		}
	case ".", "source", "sh", "bash", "dash", "zsh":
		r.shell(args)
	case "python":
		r.interpreter(args)
		r.python(name, wrappers, args)
	case "node":
		r.interpreter(args)
		r.node(args)
	case "ruby", "perl", "php", "Rscript":
		r.interpreter(args)
	}
}

// isWrapperWord reports whether a word is a program that starts another, or one of
// its options or settings.
func isWrapperWord(word string) bool {
	wrappers := []string{"env", "exec", "command", "sudo", "nice", "nohup", "timeout", "uv", "run"}
	if word == "" || strings.Contains(word, "=") || slices.Contains(wrappers, filepath.Base(word)) {
		return true
	}
	return strings.ContainsAny(word[:1], "-0123456789")
}

// optionValue returns the argument that follows an option.
func optionValue(args []string, option string) string {
	i := slices.Index(args, option)
	if i < 0 || i == len(args)-1 {
		return ""
	}
	return args[i+1]
}

func (r *lineReader) shell(args []string) {
	for i, arg := range args {
		isOption := strings.HasPrefix(arg, "-")
		if isOption && strings.HasSuffix(arg, "c") && i+1 < len(args) {
			r.uses = append(r.uses, filesUsed(args[i+1], r.dir, r.env)...)
			return
		}
		if !isOption && arg != "pipefail" && arg != "" {
			r.runs(arg)
			return
		}
	}
}

func (r *lineReader) interpreter(args []string) {
	if script := scriptOf(args); script != "" {
		r.runs(script)
	}
}

// scriptOf returns the file among an interpreter's arguments, if its code is in one.
func scriptOf(args []string) string {
	for _, arg := range args {
		if slices.Contains([]string{"-", "-c", "-e", "-m", "-p", "-r", "-pe", "-ne", "--eval", "--print"}, arg) {
			return ""
		}
		if !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return ""
}

// pythonImport captures the module of "from a import b", or the list of "import a, b".
var pythonImport = regexp.MustCompile(`\bfrom\s+(\w+)\S*\s+import\b|\bimport\s+([\w., ]+)`)

// python notes the imports from the current folder that a script's guard leaves open.
func (r *lineReader) python(name string, wrappers, args []string) {
	if scriptOf(args) != "" || slices.Contains(args, "-I") || slices.Contains(args, "-P") {
		return // the current folder is not searched
	}

	// The guard is for Python 3, and is loaded through PYTHONPATH and the site module.
	replacesPath := slices.ContainsFunc(wrappers, func(word string) bool { return strings.HasPrefix(word, "PYTHONPATH=") })
	skipsGuard := slices.Contains(args, "-E") || slices.Contains(args, "-S")
	if replacesPath || skipsGuard || strings.HasPrefix(filepath.Base(name), "python2") {
		r.loads(name, "*.py")
		return
	}

	module, _, _ := strings.Cut(optionValue(args, "-m"), ".")
	if file, ok := loadedFromCurrentFolder[module]; ok {
		r.loads(module, file)
	}
	modules := []string{module}
	for _, match := range pythonImport.FindAllStringSubmatch(optionValue(args, "-c"), -1) {
		modules = append(modules, strings.FieldsFunc(match[1]+match[2], func(c rune) bool { return strings.ContainsRune("., ", c) })...)
	}
	for _, module := range modules {
		for _, file := range []string{module + ".py", module} {
			if _, err := os.Stat(resolve(r.dir, file)); err == nil && module != "" {
				r.loads(name+", unless "+module+" is installed,", file)
			}
		}
	}
}

var nodeImport = regexp.MustCompile(`\b(?:require|import|from)\s*\(?\s*["']([^"']+)["']`)

// commonNodeModules are built into Node, so no file can replace them.
var commonNodeModules = []string{"fs", "fs/promises", "path", "os", "url", "util", "crypto", "http", "https", "readline", "child_process"}

// node notes what inline code may load from the current folder.
func (r *lineReader) node(args []string) {
	if scriptOf(args) != "" {
		return
	}

	for _, match := range nodeImport.FindAllStringSubmatch(strings.Join(args, " "), -1) {
		request := match[1]
		switch {
		case strings.HasPrefix(request, "node:"), strings.HasSuffix(request, ".json"), slices.Contains(commonNodeModules, request):
		case strings.HasPrefix(request, "."), filepath.IsAbs(request):
			r.runs(request)
		default:
			r.loads("node", filepath.Join("node_modules", request))
		}
	}
}
