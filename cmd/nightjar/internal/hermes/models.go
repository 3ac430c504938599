package hermes

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// unsetKeyVariable is the key_env of a default model that has no key. With none
// named, Nightjar would send that server OPENAI_API_KEY.
const unsetKeyVariable = "DEFAULT_MODEL_API_KEY"

// models is what is needed to give a Hermes provider and model their name here.
type models struct {
	custom map[string]table // the operator's own providers, converted; nil for one that could not be

	main         table // the default model's server, or nil
	mainProvider string
	mainModel    string

	cronProvider string
	cronModel    string

	// vendors holds the first parts of model names such as anthropic/claude.
	// A provider of that name would capture them.
	vendors []string
}

func (p *Plan) convertModels(jobs []table) {
	cron := p.old.sub("cron")
	p.models.cronProvider = cron.text("model_provider")
	p.models.cronModel = cron.text("model")

	p.readProviders()
	p.convertDefaultModel()
	p.findVendors(jobs)

	for _, name := range slices.Sorted(maps.Keys(p.models.custom)) {
		server := p.models.custom[name]
		if server != nil && !reflect.DeepEqual(server, p.models.main) {
			p.addProvider(name, server)
		}
	}
	p.convertFallbacks()

	judge := p.old.sub("auxiliary").sub("approval")
	if !empty(judge["model"]) {
		p.settings.section("approvals").set("model", p.modelName("auxiliary.approval", judge))
	}
}

// readProviders converts the servers that the operator defined.
func (p *Plan) readProviders() {
	named := table{}
	for _, entry := range items(p.old.take("custom_providers")) {
		named[asTable(entry).text("name")] = entry
	}
	maps.Copy(named, asTable(p.old.take("providers")))

	custom := map[string]table{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		subject := "providers." + name
		old := named.sub(name)
		old.take("name")

		// With an address of its own it is not the hosted provider, whatever it is called.
		address := old.text("base_url", "baseUrl", "url", "api")
		if address != "" && !needsLogin(slug(name)) {
			custom[slug(name)] = p.completeServer(subject, slug(name), old, p.serverAt(slug(name), address))
		} else {
			custom[slug(name)] = p.convertServer(subject, name, old)
		}
		p.noteUnknownKeys(subject, old)
	}
	p.models.custom = custom
}

func (p *Plan) convertDefaultModel() {
	if name, isShortForm := p.old["model"].(string); isShortForm {
		p.old["model"] = table{"default": name}
	}
	old := p.old.sub("model")

	m := &p.models
	m.mainProvider = old.text("provider")
	m.main = p.convertServer("model", m.mainProvider, old)
	m.mainModel = nativeName(m.mainProvider, m.main, old.text("default", "model"))
	if m.main == nil || m.mainModel == "" {
		p.note(LeftOut, "model", "no default model could be carried over; set model.default and model.base_url in config.yaml")
	}
	if m.main == nil {
		return
	}

	ours := maps.Clone(m.main)
	ours.set("default", m.mainModel)
	if ours["key_env"] == nil {
		ours["key_env"] = unsetKeyVariable
	}
	if n := old.number("max_tokens"); n > 0 {
		ours["max_tokens"] = n
	}
	p.settings["model"] = ours
}

func (p *Plan) findVendors(jobs []table) {
	m := &p.models
	names := []string{m.mainModel, m.cronModel}
	for _, job := range jobs {
		names = append(names, text(job["model"]))
	}

	for _, name := range names {
		vendor, _, hasVendor := strings.Cut(nativeName(m.mainProvider, m.main, name), "/")
		if hasVendor {
			m.vendors = append(m.vendors, vendor)
		}
	}
}

func (p *Plan) convertFallbacks() {
	const subject = "fallback_providers"

	var fallbacks []any
	for _, entry := range slices.Concat(items(p.old.take(subject)), items(p.old.take("fallback_model"))) {
		old := asTable(entry)
		provider := old.text("provider")
		server := p.convertServer(subject, provider, old)
		if server == nil {
			continue
		}

		ours := table{"provider": p.addProvider(provider, server)}
		ours.set("model", nativeName(provider, server, old.text("model")))
		fallbacks = append(fallbacks, ours)
		p.note(Differs, subject, "they serve every job, also one that names its model, but not after a bad key or a spent quota")
	}
	p.settings.set(subject, fallbacks)
}

// addProvider adds a server to providers, once, and returns its name.
func (p *Plan) addProvider(name string, server table) string {
	all := p.settings.section("providers")
	taken := func(name string) bool {
		isAnother := all[name] != nil && !reflect.DeepEqual(all[name], server)
		return isAnother || slices.Contains(p.models.vendors, name)
	}

	name = freeName(cmp.Or(slug(strings.TrimPrefix(name, "custom:")), "custom"), taken)
	all[name] = server
	return name
}

// modelName takes the model, provider and base_url out of old, and returns the
// model's name here. It is empty for the default model.
func (p *Plan) modelName(subject string, old table) string {
	m := &p.models
	provider := old.text("provider")
	model := old.text("model")

	onMain := empty(old["base_url"]) && slices.Contains([]string{"", "auto", "main", m.mainProvider}, provider)
	if onMain && m.main == nil {
		return ""
	}
	if onMain {
		return nativeName(m.mainProvider, m.main, model)
	}

	server := p.convertServer(subject, provider, old)
	model = nativeName(provider, server, cmp.Or(model, m.mainModel))
	switch {
	case server == nil || model == "":
		return ""
	case reflect.DeepEqual(server, m.main):
		return model
	}
	return p.addProvider(provider, server) + "/" + model
}
