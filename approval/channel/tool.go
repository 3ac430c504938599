package channel

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/logs"
)

// Tool is an entry of `http_tools`: a request like a webhook's, which a model's
// arguments fill in. Get one from DecodeTools.
type Tool struct {
	Description string            `yaml:"description" doc:"What the tool does, for the model."`
	Parameters  yaml.Node         `yaml:"parameters" doc:"The JSON Schema of its arguments."`
	URL         string            `yaml:"url" expand:"true" doc:"The address; its path and query may hold {{argument}}."`
	Method      string            `yaml:"method" doc:"GET, POST, PUT, PATCH or DELETE; GET if empty."`
	Headers     map[string]string `yaml:"headers" expand:"true" doc:"Headers to add."`
	Body        any               `yaml:"body" expand:"true" doc:"A JSON template, as a mapping or as text; else the arguments that url does not use."`
	OAuth       string            `yaml:"oauth" doc:"The entry of oauth whose access token to send."`
	ReadOnly    bool              `yaml:"read_only" doc:"The call changes nothing, and so is not held although it is no GET."`
	Timeout     time.Duration     `yaml:"timeout" doc:"The limit on one call; 30s if unset."`

	schema  *jobs.Schema
	inURL   []string // the arguments that URL names
	secrets []string
}

// toolName is what model providers accept.
var toolName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
})

// DecodeTools reads the value of `http_tools`. A nil node has none.
func DecodeTools(file string, node *yaml.Node, getenv func(string) string) (map[string]*Tool, error) {
	var nodes map[string]yaml.Node
	if node != nil && !node.IsZero() {
		if err := strict.Decode(file, node, &nodes); err != nil {
			return nil, err
		}
	}

	tools := make(map[string]*Tool, len(nodes))
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		tool, err := decodeTool(file, name, new(nodes[name]), getenv)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		tools[name] = tool
	}
	return tools, errors.Join(faults...)
}

func decodeTool(file, name string, node *yaml.Node, getenv func(string) string) (*Tool, error) {
	t := &Tool{Timeout: Default().Timeout}
	decoder, expanded := recordingDecoder(file, getenv)
	if err := decoder.Decode(node, t); err != nil {
		return nil, err
	}

	if len(t.Parameters.Content) == 0 && t.Parameters.Value == "" {
		_ = t.Parameters.Encode(fields{"type": "object"}) // a mapping always encodes
	}
	schema, err := jobs.ParseSchema(file, "http_tools."+name+".parameters", &t.Parameters)
	if err != nil {
		return nil, err
	}
	t.schema = schema
	t.findSecrets(expanded)

	report := &checker{file: file, node: node, subject: "http tool " + name}
	if !toolName().MatchString(name) || strings.HasPrefix(name, "mcp__") {
		report.fault("", "a name has up to 64 letters, digits, _ and -, and does not start with mcp__; rename it")
	}
	t.check(report)
	return t, report.err()
}

func (t *Tool) check(report *checker) {
	if t.URL == "" {
		report.fault("url", `it has no url; add url: "https://example.com/contacts?email={{email}}"`)
	}
	report.webAddress("url", t.URL)
	checkHeaders(report, t.Headers, t.OAuth)
	if t.Timeout <= 0 {
		report.fault("timeout", "timeout must be above zero; use a duration such as 30s")
	}

	t.Method = cmp.Or(strings.ToUpper(t.Method), http.MethodGet)
	if !slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, t.Method) {
		report.fault("method", "method %q is not one that a tool can use; use GET, POST, PUT, PATCH or DELETE", t.Method)
	}
	if t.Method == http.MethodGet && t.Body != nil {
		report.fault("body", "a GET has no body; add method: POST, and read_only: true if the call changes nothing")
	}

	noteArgument := templates(func(path []string) error {
		t.inURL = append(t.inURL, path[0])
		return t.checkArgument(path)
	})
	if _, err := noteArgument.compile(t.URL); err != nil {
		report.fault("url", "url: %v", err)
	}
	if err := templates(t.checkArgument).checkBody(t.Body); err != nil {
		report.fault("body", "body: %v", err)
	}
}

// checkArgument refuses a template's field that is no parameter.
func (t *Tool) checkArgument(path []string) error {
	names := t.schema.Properties()
	if slices.Contains(names, path[0]) {
		return nil
	}

	repair := "add it under parameters.properties"
	if len(names) > 0 {
		repair = strict.Suggest(path[0], names)
	}
	return fmt.Errorf("there is no parameter %q; %s", path[0], repair)
}

// findSecrets notes the credentials in the request. expanded holds the variables that went into it.
func (t *Tool) findSecrets(expanded map[string]string) {
	// Of the URL's parameters, one that is filled from an argument is no secret.
	found := slices.DeleteFunc(urlSecrets(t.URL), func(value string) bool { return strings.Contains(value, "{{") })
	found = append(found, headerSecrets(t.Headers)...)

	// net/http turns an address's login into a header.
	fixed, _, _ := strings.Cut(t.URL, "{{")
	if u, err := url.Parse(fixed); err == nil && u.User != nil {
		password, _ := u.User.Password()
		found = append(found, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}

	for name, value := range expanded {
		inHeader := slices.ContainsFunc(slices.Collect(maps.Values(t.Headers)), func(header string) bool {
			return strings.Contains(header, value)
		})
		// A short or wordy value in a header, such as a tenant's name, is also in the answers.
		if logs.IsSecret(name, value) || (inHeader && len(value) >= 16) {
			found = append(found, strings.TrimSpace(value))
		}
	}
	t.secrets = slices.DeleteFunc(found, func(secret string) bool { return secret == "" })
}

// Secrets returns the credentials that the settings give the tool, to be masked.
func (t *Tool) Secrets() []string { return slices.Clone(t.secrets) }

// Schema is the JSON Schema of the tool's arguments.
func (t *Tool) Schema() json.RawMessage { return t.schema.JSON() }

// Held reports whether a call may change something, and so must wait for a person.
func (t *Tool) Held() bool { return t.Method != http.MethodGet && !t.ReadOnly }
