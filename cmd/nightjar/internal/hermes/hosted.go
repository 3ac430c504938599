package hermes

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// hostedProvider is a provider that Hermes knows by name, and that takes a key.
type hostedProvider struct {
	names  string // Hermes's name for it, then its other spellings
	url    string
	urlEnv string // the variable that overrides url
	keys   string // the variables that may hold its key, in Hermes's order
}

// hostedProviders is in the order in which provider auto looks for a key.
var hostedProviders = []hostedProvider{
	{"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"},
	{"openai openai-api", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"},
	{"anthropic claude claude-code", "https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"},
	{"gemini google google-gemini google-ai-studio", "https://generativelanguage.googleapis.com/v1beta/openai", "", "GOOGLE_API_KEY GEMINI_API_KEY"},
	{"nous", "https://inference-api.nousresearch.com/v1", "", "NOUS_API_KEY"},
	{"deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"},
	{"xai x-ai grok", "https://api.x.ai/v1", "XAI_BASE_URL", "XAI_API_KEY"},
	{"zai z-ai glm zhipu", "https://api.z.ai/api/paas/v4", "GLM_BASE_URL", "GLM_API_KEY ZAI_API_KEY Z_AI_API_KEY"},
	{"kimi-coding kimi kimi-for-coding moonshot moonshotai", "https://api.moonshot.ai/v1", "KIMI_BASE_URL", "KIMI_API_KEY KIMI_CODING_API_KEY"},
	{"kimi-coding-cn kimi-cn moonshot-cn", "https://api.moonshot.cn/v1", "", "KIMI_CN_API_KEY"},
	{"minimax", "https://api.minimax.io/anthropic", "MINIMAX_BASE_URL", "MINIMAX_API_KEY"},
	{"minimax-cn minimax-china minimax_cn", "https://api.minimaxi.com/anthropic", "MINIMAX_CN_BASE_URL", "MINIMAX_CN_API_KEY"},
	{"alibaba", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_BASE_URL", "DASHSCOPE_API_KEY"},
	{"alibaba-coding-plan alibaba-coding", "https://coding-intl.dashscope.aliyuncs.com/v1", "ALIBABA_CODING_PLAN_BASE_URL", "ALIBABA_CODING_PLAN_API_KEY DASHSCOPE_API_KEY"},
	{"stepfun step", "https://api.stepfun.ai/step_plan/v1", "STEPFUN_BASE_URL", "STEPFUN_API_KEY"},
	{"arcee arcee-ai arceeai", "https://api.arcee.ai/api/v1", "ARCEE_BASE_URL", "ARCEEAI_API_KEY"},
	{"gmi gmi-cloud gmicloud", "https://api.gmi-serving.com/v1", "GMI_BASE_URL", "GMI_API_KEY"},
	{"nvidia", "https://integrate.api.nvidia.com/v1", "NVIDIA_BASE_URL", "NVIDIA_API_KEY"},
	{"kilocode kilo kilo-code kilo-gateway", "https://api.kilo.ai/api/gateway", "KILOCODE_BASE_URL", "KILOCODE_API_KEY"},
	{"huggingface hf hugging-face", "https://router.huggingface.co/v1", "HF_BASE_URL", "HF_TOKEN"},
	{"xiaomi mimo xiaomi-mimo", "https://api.xiaomimimo.com/v1", "XIAOMI_BASE_URL", "XIAOMI_API_KEY"},
	{"tencent-tokenhub tencent tokenhub", "https://tokenhub.tencentmaas.com/v1", "TOKENHUB_BASE_URL", "TOKENHUB_API_KEY"},
	{"ollama-cloud ollama_cloud", "https://ollama.com/v1", "OLLAMA_BASE_URL", "OLLAMA_API_KEY"},
	{"deepinfra", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_BASE_URL", "DEEPINFRA_API_KEY"},
	{"fireworks", "https://api.fireworks.ai/inference/v1", "", "FIREWORKS_API_KEY"},
	{"novita", "https://api.novita.ai/openai/v1", "NOVITA_BASE_URL", "NOVITA_API_KEY"},
	{"upstage", "https://api.upstage.ai/v1", "UPSTAGE_BASE_URL", "UPSTAGE_API_KEY"},
	{"lmstudio lm-studio lm_studio", "http://127.0.0.1:1234/v1", "LM_BASE_URL", "LM_API_KEY"},
}

// name is Hermes's own name for the provider. It is empty for the zero value.
func (h hostedProvider) name() string {
	name, _, _ := strings.Cut(h.names, " ")
	return name
}

// hostedNamed returns the provider with that name, or the zero value.
func hostedNamed(name string) hostedProvider {
	for _, h := range hostedProviders {
		if slices.Contains(strings.Fields(h.names), slug(name)) {
			return h
		}
	}
	return hostedProvider{}
}

// hostedAt returns the provider that serves an address, or the zero value.
func hostedAt(address string) hostedProvider {
	host := parseURL(address).Host
	if host == kimiCodeHost {
		return hostedNamed("kimi-coding")
	}

	for _, h := range hostedProviders {
		if parseURL(h.url).Host == host {
			return h
		}
	}
	return hostedProvider{}
}

// parseURL is for looking at an address. One that is not valid has no parts.
func parseURL(address string) *url.URL {
	parsed, err := url.Parse(strings.ToLower(strings.TrimRight(address, "/")))
	if err != nil {
		return &url.URL{}
	}
	return parsed
}

// isCustom reports whether a provider's name stands for whatever base_url says.
func isCustom(name string) bool {
	return slices.Contains([]string{"custom", "ollama", "vllm", "llamacpp", "llama-cpp"}, name)
}

// needsLogin reports whether a provider takes no plain key.
func needsLogin(name string) bool {
	names := []string{"openai-codex", "copilot", "copilot-acp", "github", "github-copilot", "bedrock", "aws", "aws-bedrock", "vertex"}
	return slices.Contains(names, name) || strings.HasSuffix(name, "-oauth")
}

// speaksMessages reports whether Hermes takes an address for Anthropic's Messages API.
func speaksMessages(address string) bool {
	u := parseURL(address)
	return u.Host == "api.anthropic.com" ||
		u.Host == kimiCodeHost && strings.HasPrefix(u.Path, "/coding") ||
		strings.HasSuffix(strings.TrimSuffix(u.Path, "/v1"), "/anthropic")
}

// inDomain reports whether an address lies in any of the domains.
func inDomain(address string, domains ...string) bool {
	host := "." + parseURL(address).Hostname()
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

// modelVendors gives a router's prefix for the first word of a model's name.
var modelVendors = map[string]string{
	"claude": "anthropic", "gpt": "openai", "o1": "openai", "o3": "openai", "o4": "openai",
	"gemini": "google", "gemma": "google", "deepseek": "deepseek", "glm": "z-ai", "kimi": "moonshotai",
	"minimax": "minimax", "grok": "x-ai", "qwen": "qwen", "mimo": "xiaomi", "trinity": "arcee-ai",
	"nemotron": "nvidia", "llama": "meta-llama", "step": "stepfun",
}

// nativeName spells a model as its server expects, as Hermes does at each
// request. Routers want VENDOR/MODEL, and a model's own maker wants it bare.
func nativeName(provider string, server table, model string) string {
	hosted := hostedNamed(provider)
	if hosted.name() == "" {
		hosted = hostedAt(text(server["base_url"]))
	}
	vendor, bare, hasVendor := strings.Cut(model, "/")

	switch hosted.name() {
	case "openrouter", "nous", "kilocode":
		family, _, _ := strings.Cut(strings.ToLower(model), "-")
		vendor = modelVendors[family]
		if vendor == "" {
			vendor = modelVendors[strings.TrimRight(family, "0123456789.")]
		}
		if vendor != "" && !hasVendor {
			return vendor + "/" + model
		}
		return model
	case "", "nvidia", "huggingface", "deepinfra", "fireworks", "novita", "gmi", "lmstudio":
		// A slash is part of these servers' own names.
	default:
		if hasVendor && hostedNamed(vendor) == hosted {
			model = bare
		}
	}

	switch {
	case server["api_mode"] == messagesAPI:
		model = strings.TrimPrefix(model, "anthropic/")
		if strings.HasPrefix(model, "claude-") {
			return strings.ReplaceAll(model, ".", "-")
		}
	case hosted.name() == "xiaomi":
		return strings.ToLower(model)
	case hosted.name() == "deepseek" && model != "":
		return deepSeekName(strings.ToLower(model))
	}
	return model
}

// deepSeekName maps any name to one of the few that DeepSeek's own API takes.
func deepSeekName(model string) string {
	switch {
	case strings.Contains(model, "/") || regexp.MustCompile(`^deepseek-v\d`).MatchString(model):
		return model
	case regexp.MustCompile(`reason|r1|think|cot`).MatchString(model):
		return "deepseek-reasoner"
	}
	return "deepseek-chat"
}
