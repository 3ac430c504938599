package risk

import (
	"slices"
	"strings"
	"unicode"
)

// maxSubcommands is how far into a call's operands a verb is looked for.
const maxSubcommands = 7

// subcommands returns the first operands, up to one that only reads: what follows "logs" is a name, not a verb.
func (c call) subcommands() []string {
	var words []string
	counted := 0
	for i, arg := range c.args {
		if arg == "--" || counted == maxSubcommands {
			break
		}
		if strings.HasPrefix(arg, "-") {
			continue
		}

		option := ""
		if i > 0 && mayTakeValue(c.args[i-1]) {
			option = c.args[i-1]
		}
		if isTextOption(option) || option == "-n" && among(c.name, "kubectl oc helm") {
			continue
		}

		word := strings.ToLower(arg)
		reads := c.onlyReads(word) && !c.isObjectOfNext(i)
		if option != "" {
			// It may be the option's value, as in "-p test delete", so it ends nothing.
			if !reads || among(word, readVerbs) && !slices.ContainsFunc(c.args[i+1:], destroys) {
				words = append(words, arg)
			}
			continue
		}

		words = append(words, arg)
		counted++
		if reads {
			break
		}
	}
	return words
}

// isTextOption reports whether an option's name says that a name or free text follows.
func isTextOption(option string) bool {
	isSwitch := hasPrefix(option, "--no- --all- --show- --with- --skip- --disable- --ignore- --auto-")
	if !strings.HasPrefix(option, "--") || strings.Contains(option, "=") || isSwitch {
		return false
	}
	lastWord := option[strings.LastIndexByte(option, '-')+1:]
	return among(lastWord, `name namespace title subject message description body note notes comment reason text prompt summary
		search grep query filter pattern selector label tag context profile topic names verbs`)
}

// isObjectOfNext reports whether a word that usually reads is what the next one destroys, as in "history prune".
// After "docker logs" or "go build" comes a name, whatever it looks like.
func (c call) isObjectOfNext(i int) bool {
	if i+1 == len(c.args) || c.family() == containerChange || c.family() == packageRemove || among(c.name, buildTools) {
		return false
	}
	next := c.args[i+1]
	return among(c.args[i], "history logs log events stats template version build plan query scan") &&
		(destroys(next) || among(next, "clear reset cancel"))
}

func destroys(word string) bool { return among(word, destroyVerbs) }

// onlyReads reports whether a sub-command, such as list or describe-instances, only reads.
func (c call) onlyReads(word string) bool {
	verb, _, _ := strings.Cut(word, "-")
	if among(verb, readVerbs) {
		return true
	}
	return among(word, readNouns) && !among(c.name, largeClouds)
}

// verbs returns the words of a call's sub-commands in lower case: db:drop, delete-user and deleteUser each give two.
func (c call) verbs() []string {
	var verbs []string
	if c.family() == "" && strings.ContainsAny(c.name, "-_") { // ec2-terminate-instances
		verbs = splitWords(strings.TrimSuffix(c.name, ".sh"), "-_")
	}

	for i, word := range c.subcommands() {
		if c.name == "mix" { // its tasks are written ecto.drop
			word = strings.ReplaceAll(word, ".", ":")
		}
		switch {
		case strings.ContainsAny(word, "/.=@ "):
			// It is a file, an address or a sentence.
		case c.family() != "" || c.isAdminTool() || i == 0 && !among(c.name, buildTools):
			verbs = append(verbs, splitWords(markCamelCase(word), "-:_")...)
		default: // further on, delete_rows is more likely a name
			verbs = append(verbs, splitWords(strings.ToLower(word), "-:")...)
		}
	}
	return verbs
}

func splitWords(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// markCamelCase turns deleteAll into delete-all. A word that starts with a capital is only lowered.
func markCamelCase(word string) string {
	if word == "" || unicode.IsUpper(rune(word[0])) {
		return strings.ToLower(word)
	}
	var out strings.Builder
	for _, r := range word {
		if unicode.IsUpper(r) {
			out.WriteByte('-')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

// family returns the rule that a tool's changing verbs fall under, if the tool is listed.
func (c call) family() string { return tables().family[c.name] }

// isAdminTool guesses from its name that a tool steers a service, as queuectl and pulsar-admin do.
func (c call) isAdminTool() bool {
	name := strings.TrimSuffix(c.name, ".sh")
	if strings.HasPrefix(name, "kafka-") {
		return true
	}
	for suffix := range strings.FieldsSeq("ctl adm admin cli tool util control manage manage.py manager mgr console artisan") {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// byVerb judges any tool by its sub-commands, so that one nobody listed is still stopped at "delete".
func (w *walker) byVerb(c call) {
	if strings.Contains(c.name, "test") {
		return // a test runner's operands name tests
	}

	verbs := c.verbs()
	for i, verb := range verbs {
		if rule := c.ruleOfVerb(verbs, i); rule != "" {
			w.flag(rule)
			return
		}
		if among(verb, readVerbs) || verb == "install" || verb == "add" {
			return // what follows are names
		}
	}

	reads := slices.ContainsFunc(c.subcommands(), func(word string) bool { return c.onlyReads(strings.ToLower(word)) })
	if !reads && (c.hasDestructiveName() || c.skipsConfirmation() || slices.ContainsFunc(c.args, c.isDestructiveOption)) {
		w.flag(c.destructiveRule())
	}
}

// ruleOfVerb returns the rule that verbs[i] trips, if any.
func (c call) ruleOfVerb(verbs []string, i int) string {
	verb := verbs[i]
	family := c.family()
	if destroys(verb) {
		return c.destructiveRule()
	}

	// In "deploy list" the first word is a noun.
	following := verbs[i+1 : min(i+3, len(verbs))]
	if slices.ContainsFunc(following, func(word string) bool { return among(word, "list ls describe show get view status history download") }) {
		return ""
	}

	switch {
	case verb == "pub" && among(c.name, buildTools):
		return "" // it is Dart's package manager
	case among(verb, outwardVerbs) && (family != containerChange || verb == "push"):
		return publish
	case family != "" && family != packageRemove && among(verb, changeVerbs):
		return family
	case family == "" && among(verb, stopVerbs):
		return serviceControl
	case among(verb, accessVerbs) && i > 0 && among(verbs[i-1], accessNouns):
		return userAdmin
	case among(verb, "gc compact") && !among(c.name, buildTools) && !among(c.name, nameTools) && family != packageRemove:
		return c.destructiveRule() // it frees for good what was only marked as deleted
	case among(verb, "format trim rotate") && family == "" && c.endsWithFile():
		return "" // it is a converter
	case (among(verb, disruptVerbs) || startsWithDestroyVerb(verb)) && (c.steersService() || i > 0 && c.keepsState(verbs)):
		// A verb that follows a noun, as in "users block", is also how a service is steered.
		return c.destructiveRule()
	case among(verb, lossVerbs) && c.keepsState(verbs):
		return c.destructiveRule()
	}
	return ""
}

func (c call) steersService() bool {
	if family := c.family(); family != "" {
		return family != packageRemove
	}
	return c.isAdminTool()
}

// endsWithFile reports whether the last argument looks like a file, and is no option's value.
func (c call) endsWithFile() bool {
	n := len(c.args)
	return n > 1 && looksLikeFile(c.args[n-1]) && !mayTakeValue(c.args[n-2])
}

// skipsConfirmation reports whether a call answers a service's "are you sure?" in advance.
// Whatever its verb is, the tool's own authors thought it dangerous.
func (c call) skipsConfirmation() bool {
	confirms := func(arg string) bool {
		return among(arg, "--force --yes --confirm --no-confirm --auto-approve --execute") || strings.HasPrefix(arg, "--yes-i-")
	}
	isLocal := func(word string) bool { return among(word, "init pull generate login link new") }
	return c.steersService() && !among(c.name, databaseClients) &&
		slices.ContainsFunc(c.args, confirms) && !slices.ContainsFunc(c.subcommands(), isLocal)
}

// keepsState reports whether what a tool resets or clears is likely to be something that cannot be made again.
func (c call) keepsState(verbs []string) bool {
	if among(c.name, nameTools) {
		return false
	}
	if slices.ContainsFunc(verbs, func(word string) bool { return among(word, "db database ecto migrate migration schema") }) {
		return true
	}
	if among(c.name, buildTools) || c.family() == packageRemove || strings.Contains(c.name, "build") && !c.isAdminTool() {
		return false
	}
	// With no object, "clean" is the word of a build script.
	return c.isAdminTool() || c.family() != "" || !slices.Equal(verbs, []string{"clean"}) || c.hasOption("--force", "--yes")
}

func (c call) destructiveRule() string {
	if family := c.family(); family != "" {
		return family
	}
	return destructiveVerb
}

// startsWithDestroyVerb finds a verb that is run together with its object, as in removenode but not in removed.
func startsWithDestroyVerb(word string) bool {
	for verb := range strings.FieldsSeq("delete remove destroy purge flush clear reset wipe erase") {
		if object, ok := strings.CutPrefix(word, verb); ok && len(object) > 2 && object != "ing" {
			return true
		}
	}
	return false
}

// hasDestructiveName reports whether a program is named after what it does, as ldapdelete is.
func (c call) hasDestructiveName() bool {
	for verb := range strings.FieldsSeq("delete destroy purge flush cancel") {
		if strings.HasSuffix(c.name, verb) {
			return true
		}
	}
	return false
}

func (c call) isDestructiveOption(arg string) bool {
	if !strings.HasPrefix(arg, "-") {
		return false
	}
	name, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	if among(value, "false no 0 none") {
		return false
	}

	verb, _, _ := strings.Cut(name, "-")
	if among(verb, destroyOptions) || among(arg, "--remove --remove-all --remove-files --down --full-refresh") {
		return true
	}
	if verb == "reset" && verb != name && c.keepsState(nil) {
		return true // it names what is lost, as --reset-runs does
	}
	return c.isAdminTool() && among(verb, "remove reset clear flush truncate overwrite alter")
}

// revealsSecret reports whether a call asks a store for a secret in plain text, not just for its name.
func (c call) revealsSecret() bool {
	if slices.ContainsFunc(c.args, func(arg string) bool { return among(arg, "--with-decryption --reveal --show-secrets") }) {
		return true
	}

	words := c.subcommands()
	aboutSecrets := slices.ContainsFunc(words, func(word string) bool { return among(word, "secret secrets") })
	if aboutSecrets && slices.ContainsFunc(words, func(word string) bool { return among(word, "access reveal show decrypt") }) {
		return true
	}

	// Kubernetes prints a secret's data only in a format that is asked for.
	if !among(c.name, "kubectl oc") || !slices.Contains(words, "get") {
		return false
	}
	printsData := slices.ContainsFunc(c.values("-o", "--output"), func(format string) bool { return hasPrefix(format, "json yaml go-template") })
	return printsData && slices.ContainsFunc(c.args, func(arg string) bool { return among(arg, "secret secrets") || hasPrefix(arg, "secret/") })
}
