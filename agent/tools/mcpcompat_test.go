package tools

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serveOneHandshake is a stdio server that knows only one way to begin. The
// older kind never answers again after a method that it does not know, as on
// the Python SDK 1.9. The newer kind refuses initialize with an error.
func serveOneHandshake(handshake string) {
	results := map[string]string{
		"initialize":      `{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}`,
		"server/discover": `{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`,
		"tools/list":      `{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}`,
	}

	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.Unmarshal(lines.Bytes(), &request)

		switch {
		case request.ID == nil: // a notification
		case request.Method == handshake || request.Method == "tools/list":
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, results[request.Method])
		case handshake == "initialize":
			_, _ = io.Copy(io.Discard, os.Stdin)
		default:
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", request.ID)
		}
	}
}

func TestMCPServerThatKnowsOneHandshake(t *testing.T) {
	for _, handshake := range []string{"initialize", "server/discover"} {
		t.Run(handshake, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()

			server := MCPServer{Command: must(os.Executable()), Env: map[string]string{"SERVE_MCP": handshake}}
			m, err := ConnectMCP(ctx, "crm", server)
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()

			if len(m.Tools()) != 1 {
				t.Errorf("tools: %v", m.Tools())
			}
		})
	}
}

func TestMCPStructuredContent(t *testing.T) {
	for name, c := range map[string]struct {
		texts            []string
		structured, want string
	}{
		"beside a summary": {[]string{"Found 1 lead."}, `{"email":"a@example.com"}`, "Found 1 lead.\n" + `{"email":"a@example.com"}`},
		"alone":            {nil, `{"a":"<b>"}`, `{"a":"<b>"}`},
		"repeated as text": {[]string{`{ "b": 2, "a": 1 }`}, `{"a":1,"b":2}`, `{ "b": 2, "a": 1 }`},
		"a wrapped string": {[]string{"found"}, `{"result":"found"}`, "found"},
		"a wrapped list":   {[]string{"1", "2"}, `{"result":[1,2]}`, "1\n2"},
		"an empty list":    {nil, `{"result":[]}`, `{"result":[]}`},
	} {
		var result mcp.CallToolResult
		check(t, json.Unmarshal([]byte(c.structured), &result.StructuredContent))
		for _, text := range c.texts {
			result.Content = append(result.Content, &mcp.TextContent{Text: text})
		}

		got := Data(lookUp, must(renderMCPResult(&result)))
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
