package doctor

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs"
)

// mcpListing is what one MCP server offers, or why it could not be asked.
type mcpListing struct {
	server string
	tools  []string
	err    error
}

// mcp connects to the servers that jobs use, as a run does, and calls no tool.
func (e *exam) mcp(ctx context.Context) (results []Result) {
	var listings []*mcpListing
	var group sync.WaitGroup
	for _, server := range slices.Sorted(maps.Keys(e.cfg.MCPServers)) {
		if e.usesServer(server) {
			listing := &mcpListing{server: server}
			listings = append(listings, listing)
			group.Go(func() { listing.tools, listing.err = e.listTools(ctx, server) })
		}
	}
	group.Wait()

	for _, listing := range listings {
		if listing.err != nil {
			results = append(results, Fault("mcp", listing.server, Fail, listing.err.Error(), "mend it under mcp_servers in config.yaml"))
		} else {
			results = append(results, passed("mcp", listing.server, "answers, with "+english.Plural(len(listing.tools), "tool", "")))
		}
	}
	for _, job := range e.jobs {
		results = append(results, mcpToolsOf(job.Job, listings)...)
	}
	return results
}

func (e *exam) usesServer(server string) bool {
	for _, job := range e.jobs {
		for _, pattern := range slices.Concat(job.Job.Tools, job.Job.Hold) {
			if mayOffer(server, pattern) {
				return true
			}
		}
	}
	return false
}

// mayOffer reports whether a server's tools could match a name or glob.
func mayOffer(server, pattern string) bool {
	prefix := tools.MCPPrefix(server)
	if glob := strings.IndexAny(pattern, "*?["); glob >= 0 && strings.HasPrefix(prefix, pattern[:glob]) {
		return true
	}
	return strings.HasPrefix(pattern, prefix)
}

func (e *exam) listTools(ctx context.Context, server string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	link, err := tools.ConnectMCP(ctx, server, e.cfg.MCPServers[server])
	if err != nil {
		return nil, err
	}
	defer link.Close()

	for _, tool := range link.Tools() {
		names = append(names, tool.Name)
	}
	return names, nil
}

// mcpToolsOf reports a job's MCP tools that no server has, and a job that has too many.
func mcpToolsOf(job *jobs.Job, listings []*mcpListing) (results []Result) {
	all := map[string]bool{}
	if len(job.Send) > 0 {
		all["send_message"] = true
	}
	if job.Result.Wanted() {
		all["submit_result"] = true
	}

	for _, pattern := range slices.Concat(job.Tools, job.Hold) {
		names, known := matchingTools(pattern, listings)
		for _, name := range names {
			all[name] = true
		}

		switch {
		case len(names) > 0:
		case !strings.HasPrefix(pattern, "mcp__"):
			all[pattern] = true
		case known:
			results = append(results, Result{"tools", job.Name, Fail, "no MCP server has the tool " + pattern, "mend the name in " + job.File})
		}
	}

	if len(all) > llm.MaxTools {
		detail := fmt.Sprintf("it has %d tools, and OpenAI and several others take at most %d", len(all), llm.MaxTools)
		results = append(results, Result{"tools", job.Name, Warn, detail, "name only those that it needs in " + job.File})
	}
	return results
}

// matchingTools lists the tools that a name or glob stands for. The list is not
// known to be whole if a server that could add to it did not answer.
func matchingTools(pattern string, listings []*mcpListing) (names []string, known bool) {
	known = true
	for _, listing := range listings {
		if listing.err != nil && mayOffer(listing.server, pattern) {
			known = false
		}
		for _, name := range listing.tools {
			if matched, _ := filepath.Match(pattern, name); matched {
				names = append(names, name)
			}
		}
	}
	return names, known
}
