package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nightjar-cron/nightjar/agent/process"
)

const (
	// lastInitializeVersion is the newest version of the protocol that begins with initialize.
	lastInitializeVersion = "2025-11-25"

	maxMCPMessage = 16 << 20
	writeTimeout  = 30 * time.Second // for a stdio server that has stopped reading
	exitGrace     = 2 * time.Second  // for a server to end by itself
)

// mcpLink is one session with a server. It watches the wire, because the SDK's
// errors do not say whether a request left.
type mcpLink struct {
	session *mcp.ClientSession
	stdio   *stdioServer // nil over HTTP
}

// dialMCP begins a session with the initialize handshake, and tries the newer
// server/discover only if that fails. The other order is not safe: a server on
// an older SDK may never answer again after a method that it does not know.
func dialMCP(ctx context.Context, server MCPServer) (*mcpLink, error) {
	link, err := dialMCPVersion(ctx, server, lastInitializeVersion)
	if err == nil || ctx.Err() != nil {
		return link, err
	}

	link, discoverErr := dialMCPVersion(ctx, server, "")
	if discoverErr != nil {
		return nil, err
	}
	return link, nil
}

// dialMCPVersion connects with one version of the protocol; "" is the SDK's newest.
func dialMCPVersion(ctx context.Context, server MCPServer, version string) (*mcpLink, error) {
	link := new(mcpLink)
	var transport mcp.Transport
	if server.URL != "" {
		transport = httpTransport(server)
	} else {
		stdio, err := startStdio(server)
		if err != nil {
			return nil, err
		}
		link.stdio = stdio
		transport = &mcp.IOTransport{Reader: stdio.child.Stdout, Writer: stdio, MaxLineLength: maxMCPMessage}
	}

	client := mcp.NewClient(&mcp.Implementation{Name: "nightjar", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call again
	})
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err == nil {
		link.session = session
		return link, nil
	}

	if link.stdio != nil {
		stderr := link.stdio.stop()
		if stderr != "" {
			err = fmt.Errorf("%w; it wrote: %s", err, stderr)
		}
	}
	return nil, err
}

// sentKey finds a call's *atomic.Bool in the context of its HTTP requests.
type sentKey struct{}

// call makes one call. sent is false only if the request surely did not reach the server.
func (l *mcpLink) call(ctx context.Context, params *mcp.CallToolParams) (_ *mcp.CallToolResult, sent bool, _ error) {
	if l.stdio != nil {
		before := l.stdio.written.Load()
		result, err := l.session.CallTool(ctx, params)
		return result, l.stdio.written.Load() != before, err
	}

	var left atomic.Bool
	result, err := l.session.CallTool(context.WithValue(ctx, sentKey{}, &left), params)
	return result, left.Load(), err
}

// lost reports whether err means that only a new session can help.
func (l *mcpLink) lost(err error) bool {
	return errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, mcp.ErrSessionMissing) || errors.Is(err, syscall.EPIPE)
}

func (l *mcpLink) close() {
	if l == nil {
		return
	}
	if l.stdio != nil {
		l.stdio.stop()
	}

	// The SDK waits for calls in flight, which have deadlines of their own.
	closed := make(chan struct{})
	go func() {
		_ = l.session.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(exitGrace):
	}
}

// stdioServer is a server's process, and the writer to its input.
type stdioServer struct {
	child   *process.Child
	written atomic.Int64
	stop    func() (stderrTail string)
}

func startStdio(server MCPServer) (*stdioServer, error) {
	env := process.BareEnv()
	for name, value := range server.Env {
		env = append(env, name+"="+value)
	}
	child, err := process.Start(process.Command{Argv: append([]string{server.Command}, server.Args...), Dir: server.Dir, Env: env})
	if err != nil {
		return nil, err
	}

	stderrTail := make(chan string, 1)
	go func() { stderrTail <- tail(child.Stderr) }()

	// Closing its input asks a server to exit. One that does not is killed.
	stop := func() string {
		child.Stdin.Close()
		killer := time.AfterFunc(exitGrace, func() {
			child.Kill()
			child.Stderr.Close()
		})
		defer killer.Stop()
		defer child.Stdout.Close()
		defer child.Stderr.Close()

		_ = child.Wait()
		return <-stderrTail
	}
	return &stdioServer{child: child, stop: sync.OnceValue(stop)}, nil
}

func (s *stdioServer) Write(p []byte) (int, error) {
	if pipe, ok := s.child.Stdin.(interface{ SetWriteDeadline(time.Time) error }); ok {
		_ = pipe.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	n, err := s.child.Stdin.Write(p)
	s.written.Add(int64(n))
	return n, err
}

func (s *stdioServer) Close() error {
	s.child.Stdin.Close()
	return nil
}

// tail reads a stream to its end and keeps the last of it.
func tail(from io.Reader) string {
	const keep = 1000
	var last []byte
	for buf := make([]byte, 4096); ; {
		n, err := from.Read(buf)
		last = append(last, buf[:n]...)
		last = last[max(0, len(last)-keep):]
		if err != nil {
			return strings.TrimSpace(strings.ToValidUTF8(string(last), ""))
		}
	}
}

func httpTransport(server MCPServer) mcp.Transport {
	// A fresh connection for each request: net/http then replays nothing, and
	// a failure to connect surely sent nothing.
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &mcp.StreamableClientTransport{
		Endpoint: server.URL, DisableStandaloneSSE: true, MaxEventSize: maxMCPMessage,
		HTTPClient: &http.Client{
			Transport: watchedTransport{base, server.Headers},
			Timeout:   cmp.Or(server.Timeout, mcpTimeout) + connectTimeout,
			CheckRedirect: func(next *http.Request, via []*http.Request) error {
				first := via[0]
				if len(via) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
					return errors.New("it redirects elsewhere, where our headers must not go; set url to the final address")
				}
				return nil
			},
		},
	}
}

// watchedTransport adds the server's headers, bounds replies, and notes whether a call left.
type watchedTransport struct {
	base    http.RoundTripper
	headers map[string]string
}

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	sent, _ := ctx.Value(sentKey{}).(*atomic.Bool)
	if sent == nil || sent.Load() { // a later request cannot take back an earlier one
		sent = new(atomic.Bool)
	}
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}))
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}

	resp, err := t.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}

	// With these, the server has turned the request away before any tool ran.
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		sent.Store(false)
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxMCPMessage)
	return resp, nil
}
