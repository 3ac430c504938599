package risk

import (
	"cmp"
	"slices"
	"strings"
)

// each judges a command that is run for many files, which replace the placeholder.
func (w *walker) each(argv []string, placeholder, files string) string {
	filled := make([]string, len(argv))
	for i, arg := range argv {
		if !w.spend(len(arg) + strings.Count(arg, placeholder)*len(files)) {
			return unknown
		}
		filled[i] = strings.ReplaceAll(arg, placeholder, files)
	}
	bulk := w.bulk
	w.bulk = true
	defer func() { w.bulk = bulk }()
	return taint(w.run(filled, ""))
}

func (w *walker) find(c call) string {
	args := c.args
	for len(args) > 0 && among(args[0], "-H -L -P -E -x -s") {
		args = args[1:]
	}

	var roots []string
	for len(args) > 0 && !hasPrefix(args[0], "- ( !") {
		roots = append(roots, args[0])
		args = args[1:]
	}

	if len(roots) == 0 {
		roots = []string{"."}
	}
	temporary := w.allTemporary(roots) && !slices.Contains(c.args, "-L") && !slices.Contains(c.args, "-follow")
	out := unknown
	files := "/*" // until a test narrows it
	for i := 0; i < len(args); i++ {
		// People type "\ -exec", which find refuses, but the intent is plain.
		arg := strings.TrimSpace(args[i])
		switch {
		case arg == "-delete":
			if temporary {
				continue
			}
			for _, root := range roots {
				w.remove(root+files, files == "/*")
			}
			w.flag(bulkDelete)
		case strings.HasSuffix(arg, "-exec") || among(arg, "-execdir -ok -okdir"):
			end := i + 1
			for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
				end++
			}
			for _, root := range roots {
				out = taint(out, w.each(args[i+1:end], "{}", root+files))
			}
			i = end
		case among(arg, "-fprint -fprint0 -fprintf -fls") && i+1 < len(args):
			w.write(args[i+1])
		case strings.HasPrefix(arg, "-") && !among(arg, "-type -depth -xdev -mount -mindepth -maxdepth -print -print0"):
			if !temporary {
				files = "/" + unknown
			}
			if among(arg, "-name -iname -path -ipath -wholename -regex -iregex -lname -printf") {
				i++ // its value is text, even if it reads "-delete"
			}
		}
	}
	return out
}

func (w *walker) xargs(c call) string {
	rest := afterOptions(c.args, `-a -d -E -I -J -L -n -P -s -j -S -N --arg-file --delimiter --max-args --max-procs --max-chars --jobs --colsep`)
	own := call{args: c.args[:len(c.args)-len(rest)]}
	items := taint(c.in)
	if c.in != "" && known(c.in) && !own.hasOption("-a", "--arg-file") {
		items = strings.TrimSpace(c.in)
	}
	if i := slices.IndexFunc(rest, func(a string) bool { return strings.HasPrefix(a, ":::") }); i >= 0 {
		rest, items = rest[:i], strings.Join(rest[i+1:], "\n")
	}
	if c.name == "parallel" {
		line := strings.Join(rest, " ")
		if line == "" {
			return w.piped(items)
		}
		if !strings.Contains(line, "{") {
			line += " {}"
		}
		return w.each([]string{"sh", "-c", line}, "{}", strings.ReplaceAll(items, "\n", " "))
	}

	if len(rest) == 0 {
		return items
	}
	if given := own.values("-I", "-J"); len(given) > 0 || own.hasOption("-i", "--replace") {
		return w.each(rest, cmp.Or(append(given, "{}")...), items)
	}

	words := strings.Fields(items)
	if own.hasOption("-0", "-d", "--null", "--delimiter") {
		words = []string{items}
	} else if strings.ContainsAny(items, `"'\`) {
		words = strings.Fields(strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(items) + " " + unknown)
		if slices.ContainsFunc(rest, func(a string) bool { return among(programName(a), shells) }) {
			words = []string{unknown} // quotes group words, so the script is not the first word
		}
	}
	w.each(rest, "{}", "{}") // as it runs when its input is empty
	return w.each(append(slices.Clone(rest), words...), "{}", "{}")
}
