package logs

import (
	"slices"
	"strings"
	"unicode"
)

// Words in the names of variables.
const (
	// A word that ends in one of these names a secret, as PGPASSWORD does.
	secretEndings = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE APIKEY ACCESSKEY PRIVATEKEY SECRETKEY CREDENTIAL CREDENTIALS"
	secretWords   = "KEY KEYS PASS PW PWD PIN PAT AUTH AUTHORIZATION BEARER COOKIE SALT CREDS"
	// A name that ends in one of these is about something, and not a key to it.
	publicWords = "USER USERNAME LOGIN NAME HOSTNAME HOST PORT DOMAIN EMAIL ADDRESS FROM TO PHONE ID COMPANY BRAND ORG TEAM PROJECT " +
		"REGION MODEL VERSION SHA COMMIT FILE PATH DIR METHOD TYPE MODE NODE CHANNEL BUCKET"
)

// IsSecret reports whether a variable, or a header, holds a secret. Its name may
// say so, as SMTP_PASSWORD does. Otherwise its value must: a known shape of token,
// an address with a password or a token in it, or a string that reads as no words.
func IsSecret(name, value string) bool {
	value = strings.TrimSpace(value)
	if len(value) < minSecret {
		return false
	}
	if newMasker(nil, onlySure).text(value) != value {
		return true
	}

	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) > 0 && listed(publicWords, words[len(words)-1]) {
		return false
	}
	namedSecret := slices.ContainsFunc(words, isSecretWord)
	namedHook := slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, "HOOK") })

	_, address, isURL := strings.Cut(value, "://")
	switch {
	case isURL:
		host, rest, _ := strings.Cut(address, "/")
		namedAddress := len(words) > 0 && listed("URL URI ENDPOINT", words[len(words)-1])
		return namedSecret && !namedAddress || namedHook || strings.Contains(host, "@") || hasRandomPart(rest, 12)
	case strings.HasPrefix(value, "/"):
		// A path, unless it is base64 that happens to begin with a slash.
		return namedSecret && name != "PWD" && !slices.Contains(words, "SOCK") && hasRandomPart(value, 16)
	case namedSecret:
		return true
	case strings.ContainsAny(value, " \n") || looksLikeMailAddress(value):
		return hasRandomPart(value, 20)
	}
	// A long token can have so many dashes that all its parts are short.
	return hasRandomPart(value, 8) || len(value) >= 32 && hasRandomPart(value, 6)
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func isSecretWord(word string) bool {
	return listed(secretWords, word) ||
		slices.ContainsFunc(strings.Fields(secretEndings), func(ending string) bool { return strings.HasSuffix(word, ending) })
}

func looksLikeMailAddress(value string) bool {
	_, domain, _ := strings.Cut(value, "@")
	return strings.Contains(domain, ".")
}

// parts splits text into its runs of letters and digits.
func parts(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasRandomPart reports whether text has a run of at least so many letters and
// digits that is neither a word nor a number of a usual length.
func hasRandomPart(text string, least int) bool {
	return slices.ContainsFunc(parts(text), func(part string) bool { return len(part) >= least && !isWord(part) })
}

// readsAsWords reports whether text is several words, as in hynix-posts-record-profit.
func readsAsWords(text string) bool {
	all := parts(text)
	return len(all) >= 2 && !slices.ContainsFunc(all, func(part string) bool { return !isWord(part) })
}

// isWord accepts what people write: profit, BrightWave, HBM3e, apollo2026, 20260131.
func isWord(part string) bool {
	const anything, longestNumber, longestWord = 5, 8, 15

	if len(part) <= anything || strings.ContainsFunc(part, func(r rune) bool { return r > unicode.MaxASCII }) {
		return true
	}
	letters := strings.TrimFunc(part, unicode.IsDigit)
	if letters == "" {
		return len(part) <= longestNumber
	}
	if len(letters) > longestWord || len(part)-len(letters) > 4 || strings.ContainsFunc(letters, unicode.IsDigit) {
		return false
	}

	capitals := len(letters) - len(strings.Join(strings.FieldsFunc(letters, unicode.IsUpper), ""))
	return capitals == len(letters) || capitals <= 1+len(letters)/5
}
