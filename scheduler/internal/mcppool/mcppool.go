// Package mcppool shares connections to MCP servers. A server runs only while someone uses it.
package mcppool

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/agent/tools"
)

// Pool is the configured servers.
type Pool struct {
	servers map[string]*server
}

type server struct {
	config tools.MCPServer

	mu    sync.Mutex
	users int
	link  *tools.MCP
}

// New starts nothing.
func New(configs map[string]tools.MCPServer) *Pool {
	p := &Pool{servers: map[string]*server{}}
	for name, config := range configs {
		p.servers[name] = &server{config: config}
	}
	return p
}

// For lists the servers that can have a tool matching a name or glob.
func (p *Pool) For(pattern string) []string {
	literal := pattern
	wildcard := strings.IndexAny(pattern, "*?[")
	if wildcard >= 0 {
		literal = pattern[:wildcard]
	}

	var names []string
	for _, name := range slices.Sorted(maps.Keys(p.servers)) {
		prefix := tools.MCPPrefix(name)
		if strings.HasPrefix(literal, prefix) || wildcard >= 0 && strings.HasPrefix(prefix, literal) {
			names = append(names, name)
		}
	}
	return names
}

// Connect returns a connection to a configured server, open until done is called.
func (p *Pool) Connect(ctx context.Context, name string) (link *tools.MCP, done func(), err error) {
	s := p.servers[name]
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.users == 0 {
		s.link, err = tools.ConnectMCP(ctx, name, s.config)
		if err != nil {
			return nil, nil, err
		}
	}
	s.users++
	return s.link, s.release, nil
}

func (s *server) release() {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.users--
	if s.users == 0 {
		s.link.Close()
	}
}
