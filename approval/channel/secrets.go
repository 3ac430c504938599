package channel

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// variable is a key such as token_env, with the name of the variable that it gives.
type variable struct{ key, name string }

// variables lists the _env keys that are in use.
func (c Config) variables() []variable {
	var config any = &c
	if s := c.sender(); s != nil {
		config = s
	}

	var all []variable
	for field, value := range keyFields(config) {
		if strings.HasSuffix(keyOf(field), "_env") && value.String() != "" {
			all = append(all, variable{keyOf(field), value.String()})
		}
	}
	return all
}

// Check reports a variable that the channel needs and that is not set. Decode
// does not, since only the process that sends needs the secrets.
func (c Config) Check(getenv func(string) string) error {
	for _, v := range c.variables() {
		if strings.TrimSpace(getenv(v.name)) == "" {
			return fmt.Errorf("%s, which %s names, is not set; put it in .env", v.name, v.key)
		}
	}
	return nil
}

// Secrets returns the credentials that the channel uses, to be masked, and the
// names of the variables that hold them.
func (c Config) Secrets(getenv func(string) string) (values, names []string) {
	names = slices.Clone(c.expanded)
	for _, v := range c.variables() {
		names = append(names, v.name)
	}

	for _, name := range names {
		values = append(values, strings.TrimSpace(getenv(name)))
	}
	if holder, ok := c.sender().(secretHolder); ok {
		values = append(values, holder.secrets(getenv)...)
	}
	return slices.DeleteFunc(values, func(v string) bool { return v == "" }), names
}

// secretVariables returns those of the expanded variables whose value went into
// a key that is tagged secret.
func secretVariables(config any, expanded map[string]string) []string {
	var texts []string
	for field, value := range keyFields(config) {
		if field.Tag.Get("secret") == "" {
			continue
		}
		switch value := value.Interface().(type) {
		case string:
			texts = append(texts, value)
		case map[string]string:
			texts = slices.AppendSeq(texts, maps.Values(value))
		}
	}

	var names []string
	for _, name := range slices.Sorted(maps.Keys(expanded)) {
		holdsValue := func(text string) bool { return strings.Contains(text, expanded[name]) }
		if expanded[name] != "" && slices.ContainsFunc(texts, holdsValue) {
			names = append(names, name)
		}
	}
	return names
}

// urlSecrets returns an address's password, and the parameters that are named like credentials.
func urlSecrets(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}

	password, _ := u.User.Password()
	secrets := []string{password}
	for name, values := range u.Query() {
		if isSecretName(name) {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}

// headerSecrets returns the credentials in the headers that are named like one.
func headerSecrets(headers map[string]string) []string {
	var secrets []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		// The credential is the last word, as in "Bearer TOKEN".
		if words := strings.Fields(headers[name]); len(words) > 0 && isSecretName(name) {
			secrets = append(secrets, words[len(words)-1])
		}
	}
	return secrets
}

func isSecretName(name string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "sig"}, func(word string) bool {
		return strings.Contains(strings.ToLower(name), word)
	})
}

// printable makes a receiver's text fit to keep: one short line with no secret in it.
func printable(text string, secrets []string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	text = strings.Join(strings.FieldsFunc(masked(text, secrets), isGap), " ")

	// Cut only now, so that no half of a secret is left.
	const longest = 500
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// masked takes the secrets out of a receiver's text.
func masked(text string, secrets []string) string {
	for _, secret := range secrets {
		if len(secret) < 4 {
			continue
		}
		// A receiver may quote it as it is, from a URL, or inside JSON.
		inJSON, _ := json.Marshal(secret) // a string always encodes
		for _, form := range []string{
			secret,
			url.QueryEscape(secret),
			string(inJSON[1 : len(inJSON)-1]),
			strings.ReplaceAll(secret, "/", `\/`),
		} {
			text = strings.ReplaceAll(text, form, "[REDACTED]")
		}
	}
	return text
}
