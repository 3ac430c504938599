package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// anyValue passes for a port, an id, a name, a token or a piece of a longer value.
const anyValue = "1"

// requiredVariable matches a ${VAR} or ${env:VAR} that has no default.
var requiredVariable = regexp.MustCompile(`\$\{(?:env:)?([^:}]+)\}`)

// standInsFor gives each variable that config.yaml needs a value which passes the
// checks of the settings that use it. The database's variables get none, since
// every command needs the real ledger.
func standInsFor(top *yaml.Node) map[string]string {
	standIns := map[string]string{}
	eachValue(top, "", func(key, text string) {
		for _, use := range requiredVariable.FindAllStringSubmatch(text, -1) {
			// A variable can be both a login and a sender. The choosier setting wins.
			if name := use[1]; standIns[name] == "" || standIns[name] == anyValue {
				standIns[name] = standIn(key, text, use[0])
			}
		}
	})

	if url := strict.Lookup(top, "database", "url"); url != nil {
		for _, use := range requiredVariable.FindAllStringSubmatch(url.Value, -1) {
			delete(standIns, use[1])
		}
	}
	return standIns
}

// standIn is a value for one variable, written as use, in the text of a setting.
func standIn(key, text, use string) string {
	before, after, _ := strings.Cut(text, use)

	switch key {
	case "url", "base_url":
		if before == "" && strings.HasPrefix(after, "://") {
			return "https"
		}
		if before == "" {
			return "https://unset.invalid"
		}

	case "from", "to", "reply_to":
		// Of a list of addresses, only the one that the variable is in counts.
		before = before[strings.LastIndex(before, ",")+1:]
		after, _, _ = strings.Cut(after, ",")
		isPartOfAddress := strings.Contains(before+after, "@")
		isDisplayName := strings.Contains(after, "<")
		if !isPartOfAddress && !isDisplayName {
			return "unset@unset.invalid"
		}

	case "host":
		if text == use {
			return "localhost" // the one host that every tls setting suits
		}
	case "listen":
		if text == use {
			return "127.0.0.1:0"
		}
	}
	return anyValue
}

// eachValue calls visit with every text below node, and the key that it stands under.
// Aliases are followed only to a single text, so they cannot multiply the work.
func eachValue(node *yaml.Node, key string, visit func(key, text string)) {
	switch node.Kind {
	case yaml.ScalarNode:
		visit(key, node.Value)
	case yaml.AliasNode:
		visit(key, node.Alias.Value)
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			eachValue(node.Content[i+1], node.Content[i].Value, visit)
		}
	default:
		for _, child := range node.Content {
			eachValue(child, key, visit)
		}
	}
}
