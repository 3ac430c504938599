package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

// An error from MCP.Call that is neither of these means that the tool may have run.
var (
	// ErrNotDelivered marks a call that surely did not run, and may be tried again.
	ErrNotDelivered = errors.New("the call was not delivered")
	// ErrToolFailed marks a call that the server got, and answered with an error.
	ErrToolFailed = errors.New("the tool reported an error")
)

const (
	mcpTimeout     = 5 * time.Minute
	connectTimeout = time.Minute
	maxMCPTools    = 1000
	maxToolName    = 64 // what model providers accept
)

// MCPServer is one entry of mcp_servers: a command or a URL.
type MCPServer struct {
	Command string            `yaml:"command" doc:"The program of a stdio server."`
	Args    []string          `yaml:"args" expand:"true" doc:"The program's arguments."`
	Env     map[string]string `yaml:"env" expand:"true" doc:"The program's environment, beyond a bare one."`
	URL     string            `yaml:"url" expand:"true" doc:"The address of a streamable HTTP server."`
	Headers map[string]string `yaml:"headers" expand:"true" doc:"Headers for each HTTP request."`
	Timeout time.Duration     `yaml:"timeout" doc:"How long one call may take; 5m if unset."`

	Dir string `yaml:"-"` // where the program starts; empty means the current folder
}

// Check reports settings that cannot work. It starts nothing.
func (s MCPServer) Check() error {
	switch {
	case (s.Command == "") == (s.URL == ""):
		return errors.New("set either command or url")
	case s.Command != "" && len(s.Headers) > 0:
		return errors.New("headers belong to a url; pass a command its secrets in env")
	case s.URL != "" && len(s.Args)+len(s.Env) > 0:
		return errors.New("args and env belong to a command; pass a url its secrets in headers")
	case s.Timeout < 0:
		return errors.New("timeout must be above zero")
	}

	u, err := url.Parse(s.URL)
	if s.URL != "" && (err != nil || u.Host == "" || !isWeb(u)) {
		return errors.New("url must start with http:// or https://")
	}
	return nil
}

// MCPTool is a server's tool, named mcp__SERVER__TOOL.
type MCPTool struct {
	llm.Tool
	ReadOnly bool // the server's own claim that the tool changes nothing

	remote string // the server's own name for it
}

// MCP is a connection to one server. It is safe for concurrent use, and
// connects again for the next call if the server has gone.
type MCP struct {
	name   string
	server MCPServer
	tools  []MCPTool

	lock   chan struct{} // guards the fields below; unlike a mutex, a context can give up on it
	link   *mcpLink
	closed bool
}

// MCPPrefix is how the names of a server's tools begin.
func MCPPrefix(server string) string { return "mcp__" + identifier(server) + "__" }

func identifier(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// ConnectMCP starts or connects to a server, and lists its tools. ctx bounds only that.
func ConnectMCP(ctx context.Context, name string, server MCPServer) (*MCP, error) {
	m := &MCP{name: name, server: server, lock: make(chan struct{}, 1)}
	if err := m.connect(ctx); err != nil {
		m.Close()
		return nil, fmt.Errorf("MCP server %s: %w", name, withoutURL(err))
	}
	return m, nil
}

func (m *MCP) connect(ctx context.Context) (err error) {
	if err := m.server.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()

	m.link, err = dialMCP(ctx, m.server)
	if err != nil {
		return err
	}
	return m.list(ctx)
}

func (m *MCP) list(ctx context.Context) error {
	var listed []*mcp.Tool
	for t, err := range m.link.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		listed = append(listed, t)
		if len(listed) > maxMCPTools {
			return fmt.Errorf("it has over %d tools", maxMCPTools)
		}
	}

	// One order, so that prompt caches hit and a clash is settled the same way each time.
	slices.SortFunc(listed, func(a, b *mcp.Tool) int { return cmp.Compare(a.Name, b.Name) })
	for _, t := range listed {
		if err := m.add(t); err != nil {
			return err
		}
	}
	return nil
}

// add gives a server's tool a name and a schema that model providers accept.
func (m *MCP) add(t *mcp.Tool) error {
	const maxDescription = 4000

	name := MCPPrefix(m.name) + identifier(t.Name)
	if _, taken := m.find(name); taken || len(name) > maxToolName {
		suffix := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(t.Name)))
		name = name[:min(len(name), maxToolName-len(suffix))] + suffix
	}

	schema, ok := t.InputSchema.(map[string]any)
	if !ok {
		schema = map[string]any{"type": "object"}
	}
	if schema["properties"] == nil { // some providers refuse a schema without
		schema["properties"] = map[string]any{}
	}
	parameters, err := json.Marshal(schema)
	if err != nil {
		return err
	}

	description, _ := clip(t.Description, maxDescription)
	m.tools = append(m.tools, MCPTool{
		Tool:     llm.Tool{Name: name, Description: description, Parameters: parameters},
		ReadOnly: t.Annotations != nil && t.Annotations.ReadOnlyHint,
		remote:   t.Name,
	})
	return nil
}

// Tools lists the tools that the server had when we first connected.
func (m *MCP) Tools() []MCPTool { return slices.Clone(m.tools) }

func (m *MCP) find(name string) (MCPTool, bool) {
	if i := slices.IndexFunc(m.tools, func(t MCPTool) bool { return t.Name == name }); i >= 0 {
		return m.tools[i], true
	}
	return MCPTool{}, false
}

// Call delivers a call at most once, by the tool's full name. The result is a
// JSON object whose `result` is the tool's text.
func (m *MCP) Call(ctx context.Context, name string, args map[string]any) (string, error) {
	t, ok := m.find(name)
	if !ok {
		return "", fmt.Errorf("%w: MCP server %s has no tool %s", ErrNotDelivered, m.name, name)
	}
	if args == nil {
		args = map[string]any{}
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.server.Timeout, mcpTimeout))
	defer cancel()

	// A call that never left, because the session was lost, goes once more on a new one.
	var stale *mcpLink
	for {
		link, err := m.current(ctx, stale)
		if err != nil {
			return "", fmt.Errorf("%w: MCP server %s: %w", ErrNotDelivered, m.name, withoutURL(err))
		}

		result, sent, err := link.call(ctx, &mcp.CallToolParams{Name: t.remote, Arguments: args})
		switch {
		case err == nil:
			return renderMCPResult(result)
		case sent && rejected(err):
			return "", fmt.Errorf("%w: %.2000s", ErrToolFailed, err.Error())
		case sent:
			return "", fmt.Errorf("MCP server %s gave no result, and the call may have run: %w", m.name, withoutURL(err))
		case stale == nil && link.lost(err):
			stale = link
		default:
			return "", fmt.Errorf("%w: MCP server %s: %w", ErrNotDelivered, m.name, withoutURL(err))
		}
	}
}

// rejected reports whether the server turned the call down. That is no proof
// that it did not run: a server may also say so of a tool's invalid output.
func rejected(err error) bool {
	rpc, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (rpc.Code == jsonrpc.CodeMethodNotFound || rpc.Code == jsonrpc.CodeInvalidParams)
}

// current gives the link, after replacing it if it is the stale one.
func (m *MCP) current(ctx context.Context, stale *mcpLink) (_ *mcpLink, err error) {
	select {
	case m.lock <- struct{}{}:
		defer func() { <-m.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	if m.closed {
		return nil, errors.New("the connection is closed")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if m.link == nil || m.link == stale {
		m.link.close()
		m.link, err = dialMCP(ctx, m.server)
	}
	return m.link, err
}

// Close ends the connection, and a stdio server with all that it started.
func (m *MCP) Close() {
	m.lock <- struct{}{}
	defer func() { <-m.lock }()
	m.link.close()
	m.link = nil
	m.closed = true
}
