package risk

import (
	"slices"
	"strings"
)

const databaseClients = `psql pgcli mysql mariadb mycli mysqlsh sqlite litecli duckdb sqlcmd mssql-cli sqlplus usql isql db2 sqlite-utils
	clickhouse clickhouse-client cqlsh cockroach snowsql snow bq trino presto hive beeline spark-sql influx cypher-shell dolt turso
	mongo mongosh redis-cli valkey-cli keydb-cli wrangler wp drush`

// database judges the statements given to a database client.
func (w *walker) database(c call) {
	if !among(c.name, databaseClients) || c.name == "bq" && c.isDryRun() {
		return
	}
	texts := append([]string{c.in}, c.args...)
	for _, arg := range c.args {
		if len(arg) > 2 && arg[0] == '-' {
			_, value, _ := strings.Cut(arg, "=")
			texts = append(texts, arg[2:], value)
		}
	}

	for _, file := range c.values("-f", "--file") {
		texts = append(texts, w.files[w.resolve(file)])
	}
	if slices.ContainsFunc(texts, destructiveSQL) {
		w.flag(destructiveQuery)
	}
	if strings.Contains(c.in, fetched) && c.name != "sqlite-utils" {
		w.flag(remoteCode)
	}
}

// redis judges the command that follows redis-cli's options, and those on its input.
func (w *walker) redis(c call) {
	c.args = afterOptions(c.args, "-h -p -s -a -u -n -r -i -d --user --pass --cert --key --cacert --pattern")
	if c.isHarmless() {
		return
	}
	w.database(c)
	w.byTable(c)

	// A Lua script names its commands in quotes.
	if len(c.args) > 1 && strings.EqualFold(c.args[0], "eval") {
		for _, t := range tokens(c.args[1], false) {
			if t.quote != 0 {
				w.byPattern(call{name: c.name, args: []string{t.text}})
			}
		}
	}

	for line := range strings.Lines(c.in) {
		command := call{name: c.name, args: strings.Fields(line)}
		if w.spend(len(line)) && !command.isHarmless() {
			w.byPattern(command)
		}
	}
}

// destructiveSQL reports whether text drops or deletes something, or changes every row of a table.
func destructiveSQL(text string) bool {
	for _, words := range statements(text) {
		if len(words) > 0 && words[0] == "explain" && !slices.Contains(words, "analyze") && !slices.Contains(words, "analyse") {
			continue // it only shows the plan
		}
		for i := range words {
			if destructiveAt(words, i) {
				return true
			}
		}
	}
	return false
}

// destructiveAt judges one word of a statement, by the word after it.
func destructiveAt(words []string, i int) bool {
	word := words[i]
	first := i == 0
	next := ""
	if i+1 < len(words) {
		next = words[i+1]
	}

	// MongoDB's shell and PostgreSQL have functions that destroy.
	if next == "(" && among(word, `dropdatabase dropuser dropallusers dropindex dropindexes deleteone deletemany findoneanddelete
		renamecollection reconfig stepdown updatemany remove drop shutdownserver pg_terminate_backend`) {
		return true
	}

	switch word {
	case "drop":
		return first && next != "" || among(next, "table database schema index view column user role keyspace constraint partition")
	case "truncate":
		return next != "" && next != "("
	case "delete":
		return among(next, "from where") || first && next != "" && next != "("
	case "update":
		return first && slices.Contains(words, "set") && !narrowed(words)
	case "deletemany", "deleteone":
		return slices.Contains(words, "bulkwrite")
	case "grant", "revoke", "kill", "restore", "shutdown", "flushall", "flushdb":
		return first
	case "reset", "purge":
		return first && among(next, "master slave replica binary")
	case "rename":
		return first && among(next, "table user")
	case "set":
		return first && among(next, "global persist password")
	case "alter":
		return first && among(next, "user role system")
	case "disable":
		return among(next, "trigger row")
	}
	return slices.Contains([]string{"detach delete", "replace table", "insert overwrite"}, word+" "+next)
}

// narrowed reports whether a statement has a WHERE that is not always true.
func narrowed(words []string) bool {
	i := slices.Index(words, "where")
	return i >= 0 && slices.ContainsFunc(words[i+1:], func(word string) bool { return !among(word, "1 true ( '") })
}

// statements splits SQL into lower-case words, without comments or the content of strings.
func statements(text string) [][]string {
	text = strings.ToLower(text)
	all := [][]string{nil}
	add := func(word string) { all[len(all)-1] = append(all[len(all)-1], word) }
	skipTo := func(from int, end string) int {
		if n := strings.Index(text[from:], end); n >= 0 {
			return from + n + len(end)
		}
		return len(text)
	}

	for i := 0; i < len(text); {
		c := text[i]
		start := i
		switch {
		case isWordByte(c):
			for i < len(text) && isWordByte(text[i]) {
				i++
			}
			add(text[start:i])
		case c == '\'':
			i = skipTo(i+1, "'")
			add("'")
		case strings.HasPrefix(text[i:], "--"):
			i = skipTo(i, "\n")
		case strings.HasPrefix(text[i:], "/*") && !strings.HasPrefix(text[i:], "/*!"):
			i = skipTo(i+2, "*/")
		default:
			i++
			if c == ';' {
				all = append(all, nil)
			} else if c == '(' || !known(text[start:i]) {
				add(text[start:i])
			}
		}
	}
	return all
}
