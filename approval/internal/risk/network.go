package risk

import (
	"slices"
	"strings"
)

// network judges the tools that talk to other hosts, and reports whether c is one.
// sent is all that the command was given: its input, its arguments and the files they name.
func (w *walker) network(c call, sent string) bool {
	writes := false
	switch c.name {
	case "curl", "curlie":
		c = curlOptions(c)
		writes = writeMethod(c.values("-X", "--request")) || c.hasOption("-T", "-F", "-Q", "--upload-file", "--form*", "--quote", "--mail-rcpt") ||
			c.hasOption("-d", "--data*", "--json") && !c.hasOption("-G", "--get") && !isQuery(c)
		// A token in a header or a login is how it is meant to be used.
		logins := c.values("-H", "--header", "-u", "--user", "--oauth2-bearer")
		if !writes && slices.ContainsFunc(logins, func(v string) bool { return !known(v) }) {
			others := slices.DeleteFunc(slices.Clone(c.args), func(a string) bool { return slices.Contains(logins, a) })
			sent = taint(c.in, taint(others...))
		}
	case "wget", "wget2":
		writes = writeMethod(c.values("--method")) || c.hasOption("--post-data", "--post-file", "--body-data", "--body-file")
	case "http", "https", "xh", "xhs", "httpie", "httpx":
		operands := c.operands("-a -o -A -m --auth --output --session")
		writes = c.in != "" || c.hasOption("-f", "--form", "--raw") || writeMethod(c.values("-m"))
		for i, item := range operands {
			isMethod := i == 0 && among(strings.ToUpper(item), "POST PUT PATCH DELETE")
			// name=value and name@file go into a body, and name==value into the query.
			isBodyField := i > 0 && !strings.Contains(item, "==") && !strings.Contains(item, "/") && strings.ContainsAny(item, "=@")
			writes = writes || isMethod || isBodyField
		}
	case "nc", "ncat", "netcat", "socat", "telnet", "websocat":
		if c.hasOption("-e", "-c", "-l", "--exec", "--sh-exec", "--listen") || !c.hasOption("-z", "-h") {
			w.flag(rawSocket)
		}
	case "scp", "rcp", "rsync", "pscp":
		onlyLists := c.name == "rsync" && c.hasOption("-n", "--dry-run", "--list-only")
		if !onlyLists && slices.ContainsFunc(c.operands("-e -o --rsh --exclude --include --filter --chown"), remote) {
			w.flag(remoteCopy)
		}
	case "fetch", "aria2c", "lynx", "w3m", "links", "lwp-request", "dig", "nslookup", "host", "ping", "mail", "mailx", "sendmail":
		// These are only checked for the secrets that they could carry out.
	default:
		return false
	}

	if strings.Contains(sent, secret) {
		w.flag(secretUpload)
	}
	if writes {
		w.flag(httpWrite)
	}

	// Cloud metadata services hand out credentials to whoever asks.
	if slices.ContainsFunc(c.args, func(a string) bool {
		return strings.Contains(a, "169.254.") || strings.Contains(a, "metadata.google.internal") || strings.Contains(a, "fd00:ec2:")
	}) {
		w.flag(credentialFile)
	}
	return true
}

// curlOptions parts short options from their values, so that -XPOST is not read as -X -P -O -S -T.
func curlOptions(c call) call {
	var args []string
	for _, arg := range c.args {
		i := strings.IndexAny(arg, "AbcCdDeEFHKmoPQrtTuUwxXyYz")
		if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' && i > 0 && i < len(arg)-1 {
			args = append(args, arg[:i+1], arg[i+1:])
		} else {
			args = append(args, arg)
		}
	}
	c.args = args
	return c
}

// isQuery reports whether curl sends a body that is written out in full with a GET, as search APIs want.
func isQuery(c call) bool {
	hidden := slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, "@") || !known(arg) })
	return !hidden && slices.Equal(c.values("-X", "--request"), []string{"GET"})
}

func writeMethod(methods []string) bool {
	return slices.ContainsFunc(methods, func(m string) bool { return !among(strings.ToUpper(m), "GET HEAD OPTIONS PROPFIND") })
}

// remote reports whether an operand of a copy names another host.
func remote(operand string) bool {
	host, _, ok := strings.Cut(operand, ":")
	return ok && host != "" && !strings.Contains(host, "/")
}
