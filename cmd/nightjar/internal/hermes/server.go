package hermes

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const (
	messagesAPI = "anthropic_messages"

	// A key of Kimi's coding plan works only at this host.
	kimiCodeHost      = "api.kimi.com"
	kimiCodeKeyPrefix = "sk-kimi-"
)

// convertServer takes the keys that describe a model server out of old, and
// returns ours. It is nil, with a note, for one that cannot be reached from here.
func (p *Plan) convertServer(subject, provider string, old table) table {
	provider = slug(strings.TrimPrefix(provider, "custom:"))
	address := old.text("base_url", "baseUrl", "url", "api")

	ours, isOperators := p.models.custom[provider]
	if isOperators && ours == nil {
		return nil // its own entry has the note
	}
	if isOperators {
		ours = maps.Clone(ours)
		ours.set("base_url", address)
	} else {
		ours = p.knownServer(subject, provider, address)
	}

	if ours["base_url"] == nil || needsLogin(provider) {
		p.note(LeftOut, subject, "provider %q needs a login, or has no address that Nightjar knows; give it a base_url and key_env", cmp.Or(provider, "auto"))
		return nil
	}
	return p.completeServer(subject, provider, old, ours)
}

// completeServer lays what old says of keys, headers and the API over ours, and checks the whole.
func (p *Plan) completeServer(subject, provider string, old, ours table) table {
	ours.set("key_env", old.text("key_env", "keyEnv", "api_key_env"))
	if key := old.text("api_key", "apiKey"); key != "" {
		ours["key_env"] = p.keyVariable(cmp.Or(provider, "model"), key)
	}
	ours.set("extra_headers", old.take("extra_headers"))
	ours.set("extra_body", old.take("extra_body"))

	p.routeKimiKey(subject, ours)
	p.chooseAPI(subject, old.text("api_mode", "apiMode", "transport"), ours)

	var parsed llm.Provider
	err := strict.Decoder{File: subject, Getenv: p.getenv}.Decode(node(ours), &parsed)
	if err == nil {
		_, err = llm.New(llm.Config{Providers: map[string]llm.Provider{"it": parsed}, Getenv: p.getenv})
	}
	if err != nil {
		p.note(LeftOut, subject, "%s", cause(err))
		return nil
	}

	switch {
	case parsed.KeyEnv == "" && !isLocal(parsed.BaseURL):
		p.note(Differs, subject, "is sent no key, since none was found that belongs to %s; if it needs one, put it in .env and name it in key_env", parseURL(parsed.BaseURL).Host)
	case parsed.KeyEnv != "" && p.getenv(parsed.KeyEnv) == "":
		p.note(Differs, subject, "needs a key, and Hermes's logins do not carry over; put %s in .env", parsed.KeyEnv)
	}
	return ours
}

// knownServer finds the address and key of a provider that the operator did not define.
func (p *Plan) knownServer(subject, provider, address string) table {
	hosted := hostedNamed(provider)
	auto := provider == "" || provider == "auto"

	if address == "" && (auto || isCustom(provider)) {
		address = cmp.Or(p.env["CUSTOM_BASE_URL"], p.env["OPENAI_BASE_URL"])
	}
	if address == "" && auto {
		hosted = p.firstHostedWithKey()
	}

	switch name := hosted.name(); {
	case name == "", name == "openrouter" && address != "":
		return p.serverAt(provider, address)
	case name == "gemini":
		address = "" // Hermes speaks Gemini's own API, which is at another address
	case name == "anthropic" && address != "" && !speaksMessages(address) && !inDomain(address, "anthropic.com", "claude.com", "azure.com"):
		p.note(Differs, subject, "its base_url is dropped: Hermes too ignores one that is not Anthropic's for this provider")
		address = ""
	}

	// Hermes's setup writes the usual address into config.yaml, and the variable still beats it.
	if strings.TrimRight(address, "/") == hosted.url {
		address = ""
	}
	ours := table{"base_url": cmp.Or(address, p.env[hosted.urlEnv], hosted.url)}
	ours.set("key_env", p.hostedKey(hosted))
	if hosted.name() == "anthropic" {
		ours["api_mode"] = messagesAPI
	}
	return ours
}

func (p *Plan) firstHostedWithKey() hostedProvider {
	for _, hosted := range hostedProviders {
		if p.env[p.hostedKey(hosted)] != "" {
			return hosted
		}
	}
	return hostedProvider{}
}

// hostedKey returns the variable that holds a provider's key, or should.
func (p *Plan) hostedKey(hosted hostedProvider) string {
	variables := strings.Fields(hosted.keys)
	for _, variable := range variables {
		if p.env[variable] != "" {
			return variable
		}
	}

	if len(variables) == 0 || isLocal(hosted.url) {
		return ""
	}
	return variables[0]
}

// serverAt describes a server by its address. It gets only a key that belongs to it.
func (p *Plan) serverAt(provider, address string) table {
	ours := table{}
	ours.set("base_url", address)
	if address != "" {
		ours.set("key_env", p.keyFor(provider, address))
	}
	return ours
}

// keyFor returns the variable that holds the key for an address, or "".
func (p *Plan) keyFor(provider, address string) string {
	for _, name := range slices.Sorted(maps.Keys(p.models.custom)) {
		server := p.models.custom[name]
		if server["key_env"] != nil && *parseURL(text(server["base_url"])) == *parseURL(address) {
			return text(server["key_env"])
		}
	}
	if inDomain(address, "openai.com", "openai.azure.com") {
		return "OPENAI_API_KEY"
	}
	if hosted := hostedAt(address); hosted.name() != "" {
		return p.hostedKey(hosted)
	}

	// GROQ_API_KEY serves a provider called groq, and api.groq.com. A hosted
	// provider's key is not given to another host that only bears its name.
	owners := []string{provider}
	labels := strings.Split(parseURL(address).Hostname(), ".")
	if len(labels) >= 2 {
		owners = append(owners, labels[len(labels)-2])
	}
	for _, owner := range owners {
		variable := variableName(owner + "_API_KEY")
		if p.env[variable] != "" && hostedNamed(owner).name() == "" && !isCustom(owner) {
			return variable
		}
	}
	return ""
}

func isLocal(address string) bool {
	host := parseURL(address).Hostname()
	ip := net.ParseIP(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsPrivate()
}

// routeKimiKey sends a key of Kimi's coding plan to the host that knows it.
func (p *Plan) routeKimiKey(subject string, ours table) {
	key := p.getenv(text(ours["key_env"]))
	if strings.HasPrefix(key, kimiCodeKeyPrefix) && inDomain(text(ours["base_url"]), "moonshot.ai", "moonshot.cn") {
		ours["base_url"] = "https://" + kimiCodeHost + "/coding"
	}

	if inDomain(text(ours["base_url"]), kimiCodeHost) {
		p.note(Differs, subject, "Kimi's coding plan may refuse Nightjar, which does not call itself Claude Code as Hermes does; if `nightjar doctor` fails, use a key for https://api.moonshot.ai/v1")
	}
}

// chooseAPI sets api_mode from Hermes's setting, else from the address.
func (p *Plan) chooseAPI(subject, mode string, ours table) {
	address := strings.TrimRight(text(ours["base_url"]), "/")

	switch {
	case ours["api_mode"] == messagesAPI, mode == messagesAPI, mode == "" && speaksMessages(address):
		ours["api_mode"] = messagesAPI
		// Anthropic's SDK, which Hermes uses, adds /v1 by itself.
		ours["base_url"] = strings.TrimSuffix(address, "/v1") + "/v1"
		p.addBearerHeader(ours)
	case mode == "codex_responses":
		ours["api_mode"] = "responses"
	case mode != "" && mode != "chat_completions" && mode != "openai_chat":
		p.note(Differs, subject, "api_mode %s is not spoken here; point base_url at the server's OpenAI-compatible API", mode)
	}
}

// addBearerHeader serves the hosts that speak Anthropic's API but want the key as a bearer token.
func (p *Plan) addBearerHeader(ours table) {
	variable := text(ours["key_env"])
	wantsBearer := inDomain(text(ours["base_url"]), "minimax.io", "minimaxi.com", "azure.com", "palantirfoundry.com")
	if !wantsBearer || p.getenv(variable) == "" {
		return
	}

	headers := table{"Authorization": "Bearer ${" + variable + "}"}
	maps.Copy(headers, ours.sub("extra_headers"))
	ours["extra_headers"] = headers
}
