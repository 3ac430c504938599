package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMain(m *testing.M) {
	switch kind := os.Getenv("SERVE_MCP"); kind {
	case "":
		os.Exit(m.Run())
	case "1":
		_ = crmServer().Run(context.Background(), &mcp.StdioTransport{})
	default:
		serveOneHandshake(kind)
	}
}

func crmServer() *mcp.Server {
	type input struct {
		Text string `json:"text,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	add := func(name string, readOnly bool, do func(context.Context, string) (string, error)) {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}},
			func(ctx context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
				text, err := do(ctx, in.Text)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
			})
	}
	add("look-up", true, func(_ context.Context, text string) (string, error) { return text, nil })
	add("look.up", false, func(context.Context, string) (string, error) { return "", errors.New("no such lead") })
	add("env", true, func(_ context.Context, name string) (string, error) { return os.Getenv(name), nil })
	add("crash", false, func(context.Context, string) (string, error) { os.Exit(1); return "", nil })
	add("stall", false, func(ctx context.Context, _ string) (string, error) {
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
		return "", nil
	})
	return server
}

func connect(t *testing.T, server MCPServer) *MCP {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the connection outlives it
	m := must(ConnectMCP(ctx, "my-crm", server))
	t.Cleanup(m.Close)
	return m
}

const lookUp = "mcp__my_crm__look_up"

func mayHaveRun(err error) bool {
	return err != nil && !errors.Is(err, ErrNotDelivered) && !errors.Is(err, ErrToolFailed)
}

func exercise(t *testing.T, m *MCP) {
	tools := m.Tools()
	if len(tools) != 5 || tools[2].Name != lookUp {
		t.Fatalf("got the tools %+v, want five with %s as the third", tools, lookUp)
	}
	if !tools[2].ReadOnly || tools[3].ReadOnly {
		t.Error("the server's read-only marks were not kept")
	}
	if !strings.Contains(string(tools[2].Parameters), `"text"`) {
		t.Errorf("the parameters are %s", tools[2].Parameters)
	}

	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			if got, err := m.Call(t.Context(), lookUp, args{"text": fmt.Sprint(i)}); err != nil || Data(lookUp, got) != fmt.Sprint(i) {
				t.Errorf("call %d: %s, %v", i, got, err)
			}
		})
	}
	calls.Wait()
	if got := must(m.Call(t.Context(), lookUp, args{"text": strings.Repeat("x", 1<<20)})); len(got) > maxResult+100 {
		t.Errorf("%d bytes", len(got))
	}
	if _, err := m.Call(t.Context(), tools[3].Name, nil); !errors.Is(err, ErrToolFailed) || !strings.Contains(err.Error(), "no such lead") {
		t.Errorf("a failing tool whose name clashes: %v", err)
	}
	if _, err := m.Call(t.Context(), "mcp__my_crm__other", nil); !errors.Is(err, ErrNotDelivered) {
		t.Errorf("an unknown tool: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := m.Call(ctx, "mcp__my_crm__stall", nil); !mayHaveRun(err) {
		t.Errorf("a timeout: %v", err)
	}
}

func TestMCPOverStdio(t *testing.T) {
	t.Setenv("API_KEY", "hidden")
	m := connect(t, MCPServer{Command: must(os.Executable()), Env: map[string]string{"SERVE_MCP": "1"}})
	exercise(t, m)
	if _, err := m.Call(t.Context(), "mcp__my_crm__crash", nil); !mayHaveRun(err) {
		t.Errorf("a crash: %v", err)
	}
	for name, want := range map[string]string{"SERVE_MCP": `{"result":"1"}`, "API_KEY": `{"result":""}`} {
		if got, err := m.Call(t.Context(), "mcp__my_crm__env", args{"text": name}); got != want {
			t.Errorf("%s after a restart: %s, %v", name, got, err)
		}
	}
	child := m.link.stdio.child
	m.Close()
	_ = child.Wait()
	if _, err := m.Call(t.Context(), lookUp, nil); !errors.Is(err, ErrNotDelivered) {
		t.Errorf("after Close: %v", err)
	}
}

func TestMCPOverHTTP(t *testing.T) {
	var handler atomic.Value
	restart := func() {
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crmServer() }, nil))
	}
	restart()
	var fault, faulted atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := int(fault.Load()); {
		case r.Header.Get("Authorization") != "Bearer synthetic":
			w.WriteHeader(http.StatusUnauthorized)
		case status < 0:
			faulted.Add(1)
			panic(http.ErrAbortHandler)
		case status > 0:
			w.WriteHeader(status)
		default:
			handler.Load().(http.Handler).ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	settings := MCPServer{URL: server.URL + "/?token=hidden", Headers: map[string]string{"Authorization": "Bearer synthetic"}}
	exercise(t, connect(t, settings))

	m := connect(t, settings)
	call := func(status int32) error {
		fault.Store(status)
		_, err := m.Call(t.Context(), lookUp, nil)
		if err != nil && strings.Contains(err.Error(), "hidden") {
			t.Errorf("the URL is in %v", err)
		}
		return err
	}
	if err := call(-1); !mayHaveRun(err) || faulted.Load() == 0 {
		t.Errorf("a dropped connection: %v", err)
	}
	if err := call(http.StatusBadGateway); !mayHaveRun(err) {
		t.Errorf("502: %v", err)
	}
	for _, status := range []int32{http.StatusTooManyRequests, http.StatusForbidden} {
		if err := call(status); !errors.Is(err, ErrNotDelivered) {
			t.Errorf("%d: %v", status, err)
		}
		check(t, call(0))
	}
	restart()
	check(t, call(0))
	server.Close()
	if err := call(0); !errors.Is(err, ErrNotDelivered) {
		t.Errorf("a server that is down: %v", err)
	}
}

func TestMCPServerThatCannotStart(t *testing.T) {
	for want, server := range map[string]MCPServer{
		"either command or url": {},
		"http://":               {URL: "crm"},
		"not found":             {Command: "no-such-program"},
		"token is not set":      {Command: "sh", Args: []string{"-c", "echo token is not set >&2; exit 1"}},
		"deadline":              {Command: "sleep", Args: []string{"600"}},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		if _, err := ConnectMCP(ctx, "crm", server); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		cancel()
	}
}
