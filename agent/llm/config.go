package llm

import "time"

const (
	modeChat      = "chat_completions"
	modeResponses = "responses"
	modeAnthropic = "anthropic_messages"

	defaultKeyEnv  = "OPENAI_API_KEY"
	defaultTimeout = 5 * time.Minute
)

// Config holds the settings `model`, `providers`, `fallback_providers` and `prices`.
type Config struct {
	Model     Model
	Providers map[string]Provider
	Fallbacks []Fallback
	Prices    map[string]Price
	// Getenv finds keys and OPENAI_BASE_URL. Nil means os.Getenv.
	Getenv func(string) string
	// Dir is the folder that script files are relative to.
	Dir string
	// Previous is the client that this one replaces on a reload, if any. They
	// share connections and concurrency slots while both are in use.
	Previous *Client
}

// Model is the setting `model`: the default model and the main server.
type Model struct {
	Default        string            `yaml:"default" doc:"The model for jobs that name none: MODEL, or PROVIDER/MODEL for an entry of providers."`
	BaseURL        string            `yaml:"base_url" expand:"true" doc:"The server's address; else OPENAI_BASE_URL; else OpenAI, if a key is set."`
	KeyEnv         string            `yaml:"key_env" doc:"The variable that holds the key. A local server needs none."`
	Timeout        time.Duration     `yaml:"timeout" doc:"The limit on one request, body included."`
	MaxTokens      int               `yaml:"max_tokens" min:"0" doc:"The longest reply, in tokens; 0 leaves it to the server."`
	MaxTokensField string            `yaml:"max_tokens_field" enum:"max_tokens,max_completion_tokens" doc:"The name to send max_tokens under at first."`
	APIMode        string            `yaml:"api_mode" enum:"chat_completions,responses,anthropic_messages" doc:"The API to speak."`
	ToolCalls      *bool             `yaml:"tool_calls" doc:"False if the model cannot call tools: results are then asked for as JSON. The default is true."`
	MaxConcurrency int               `yaml:"max_concurrency" min:"0" doc:"Requests in flight at once, over all jobs; 0 is no limit."`
	ExtraHeaders   map[string]string `yaml:"extra_headers" expand:"true" doc:"Headers added to each request."`
	ExtraBody      map[string]any    `yaml:"extra_body" doc:"Fields added to each request's body."`
}

// DefaultModel returns the defaults of the setting `model`. New gives the
// zero Model the same meaning.
func DefaultModel() Model {
	return Model{KeyEnv: defaultKeyEnv, Timeout: defaultTimeout}
}

// Provider is an entry of `providers`: a server, or the scripted stand-in.
type Provider struct {
	BaseURL        string            `yaml:"base_url" expand:"true" doc:"The server's address."`
	KeyEnv         string            `yaml:"key_env" doc:"The variable that holds the key. Without it no key is sent."`
	Timeout        time.Duration     `yaml:"timeout" doc:"The limit on one request; else model.timeout."`
	MaxTokens      int               `yaml:"max_tokens" min:"0" doc:"The longest reply, in tokens; else model.max_tokens."`
	MaxTokensField string            `yaml:"max_tokens_field" enum:"max_tokens,max_completion_tokens" doc:"The name to send max_tokens under at first."`
	APIMode        string            `yaml:"api_mode" enum:"chat_completions,responses,anthropic_messages" doc:"The API to speak."`
	ToolCalls      *bool             `yaml:"tool_calls" doc:"False if the model cannot call tools: results are then asked for as JSON. The default is true."`
	MaxConcurrency int               `yaml:"max_concurrency" min:"0" doc:"Requests in flight at once, over all jobs; 0 is no limit."`
	ExtraHeaders   map[string]string `yaml:"extra_headers" expand:"true" doc:"Headers added to each request."`
	ExtraBody      map[string]any    `yaml:"extra_body" doc:"Fields added to each request's body."`
	Script         string            `yaml:"script" doc:"A file of scripted replies that stands in for a server, relative to the home."`
}

// Fallback is an entry of `fallback_providers`.
type Fallback struct {
	Provider string `yaml:"provider" doc:"An entry of providers; else the main server."`
	Model    string `yaml:"model" doc:"The model to ask for there; else the same one."`
}

// Price is an entry of `prices`, in USD per million tokens.
type Price struct {
	Input       float64  `yaml:"input" min:"0" doc:"USD per million input tokens."`
	CachedInput *float64 `yaml:"cached_input" min:"0" doc:"USD per million cached input tokens; else the input price."`
	CacheWrite  *float64 `yaml:"cache_write" min:"0" doc:"USD per million input tokens written to a cache; else 1.25 times the input price."`
	Output      float64  `yaml:"output" min:"0" doc:"USD per million output tokens."`
}

// SettingError is a fault in the settings, found by New.
type SettingError struct {
	// Path is the keys that lead to it in config.yaml, to find its line.
	Path []string
	text string
}

func (e *SettingError) Error() string { return e.text }
