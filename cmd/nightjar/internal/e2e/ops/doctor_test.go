package ops

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/doctor"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

// examine returns doctor's exit status, and its results as lines of "status check subject: detail => repair".
func examine(t *testing.T, h *rig.Home) rig.Result {
	t.Helper()
	r := h.Try("doctor", "--json")
	var lines []string
	for _, c := range rig.Lines[doctor.Result](t, r.Stdout) {
		if (c.Status == doctor.OK) != (c.Repair == "") {
			t.Errorf("each fault, and nothing else, has a repair: %+v", c)
		}
		lines = append(lines, c.Status+" "+c.Check+" "+c.Subject+": "+c.Detail+" => "+c.Repair)
	}
	r.Stdout = strings.Join(lines, "\n")
	return r
}

func TestDoctorOnASoundHome(t *testing.T) {
	model, receiver := rig.NewModel(t, rig.Script(rig.Say("OK"))), rig.NewReceiver(t, nil)
	h := rig.NewHome(t,
		"config.yaml", model.Config()+"\nchannels: {ops: {type: webhook, url: '"+receiver.URL+"'}}\nhooks: {pre_tool_call: [hooks/guard.sh]}",
		"hooks/guard.sh", "#!/bin/sh\necho '{}'",
		"shell-hooks-allowlist.json", `{"approvals": [{"event": "pre_tool_call", "command": "hooks/guard.sh"}]}`,
		"jobs/crm.yaml", "{schedule: '0 0 1 1 *', prompt: go, on_failure: [ops]}")
	wantExit(t, examine(t, h), 0, "warn daemon", "nightjar daemon")
	if h.Read("state.db") != "" {
		t.Error("doctor made a ledger")
	}
	h.Daemon()
	wantExit(t, examine(t, h), 0, "ok settings", "ok model agent", "ok sandbox", "ok hooks", "ok channels ops", " disk ", "ok daemon : is running", "ok alerts")
	if len(receiver.Bodies()) > 0 {
		t.Errorf("doctor sent %q", receiver.Bodies())
	}
}

func TestDoctorNamesEachFault(t *testing.T) {
	model := rig.NewModel(t, func(rig.Request) rig.Reply { return rig.Reply{Status: 401, Text: "Wrong key: sk-secret-12345678"} })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	closed := "http://" + listener.Addr().String()
	h := rig.NewHome(t,
		"config.yaml", model.Config()+`
providers: {spare: {base_url: "`+closed+`/v1"}}
fallback_providers: [{provider: spare, model: small}]
hooks: {pre_tool_call: [hooks/guard.sh]}
plugins: {enabled: [absent]}
channels:
  down: {type: webhook, url: "`+closed+`/hook/token-in-path"}
  unsigned: {type: webhook, url: "`+closed+`", secret_env: CRM_SECRET}
  ticket: {type: command, command: ./scripts/ticket.sh}
`,
		".env", "OPENAI_API_KEY=sk-secret-12345678",
		"hooks/guard.sh", "#!/bin/sh\necho ran > $NIGHTJAR_HOME/ran",
		"jobs/broken.yaml", "prompt: go\nschedul: daily",
		"jobs/quiet.yaml", "{schedule: daily at 3am, prompt: go, sandbox: {mode: off}}",
		"jobs/muffled.yaml", "{schedule: daily at 3am, prompt: go, on_failure: [unsigned]}",
		"state.db", strings.Repeat("not a ledger\n", 1000))
	r := examine(t, h)
	wantExit(t, r, 1, "fail settings broken: jobs/broken.yaml:2", "fail ledger", "fail model agent", "fail model spare/small", "warn sandbox quiet",
		"fail hooks pre_tool_call hooks/guard.sh", "hooks approve", "fail plugins absent", "fail channels down", "fail channels unsigned: CRM_SECRET",
		"fail channels ticket", "warn disk .env", "warn alerts quiet", "warn alerts muffled")
	if strings.Contains(r.Stdout, "sk-secret") || strings.Contains(r.Stdout, "token-in-path") || h.Read("ran") != "" {
		t.Errorf("doctor showed a secret, or ran a hook without consent:\n%s", r.Stdout)
	}
	wantExit(t, h.Try("doctor"), 1, "Repair: ")

	h.Write("config.yaml", "modek: {}")
	wantExit(t, examine(t, h), 1, "fail settings config.yaml: config.yaml:1")
	h.Write("config.yaml", "")
	wantExit(t, examine(t, h), 1, "fail model")
	wantExit(t, examine(t, emptyHome(t)), 1, "nightjar init")
}

func TestDoctorNamesTheJobsThatNeedAToolCall(t *testing.T) {
	answering := func(reply rig.Reply) string { return rig.NewModel(t, rig.Script(reply)).URL }
	for name, tc := range map[string]struct {
		settings string
		exit     int
		line     string
	}{
		"by setting":    {"tool_calls: false, base_url: " + answering(rig.Say("OK")), 1, "fail tools reads: its model m cannot call read_file"},
		"by the server": {"base_url: " + answering(rig.Reply{Status: 400, Text: "m does not support tools"}), 1, "fail tools reads"},
		"by its reply":  {"base_url: " + answering(rig.Say("Gladly!")), 0, "warn tools reads"},
	} {
		t.Run(name, func(t *testing.T) {
			h := rig.NewHome(t, "config.yaml", "model: {default: m, "+tc.settings+"}",
				"jobs/reads.yaml", "{prompt: go, tools: [read_file]}",
				"jobs/writes.yaml", "{prompt: go, tools: []}",
				"jobs/scores.yaml", "{prompt: go, result: {schema: {type: object, properties: {score: {type: integer}}}}}")
			r := examine(t, h)
			wantExit(t, r, tc.exit, "ok model m", tc.line)
			if strings.Contains(r.Stdout, "tools writes") || strings.Contains(r.Stdout, "tools scores") {
				t.Errorf("a job that needs no tool call was named:\n%s", r.Stdout)
			}
		})
	}
}

func TestDoctorFindsAMissingServerOrScript(t *testing.T) {
	model := rig.NewModel(t, rig.Script(rig.Use("say_ok", rig.Args{})))
	h := rig.NewHome(t, "config.yaml", model.Config()+"\nmcp_servers: {crm: {command: ./absent-server}}",
		"scripts/fetch.sh", "#!/bin/sh\ntouch ran",
		"jobs/looks.yaml", "{prompt: go, tools: ['mcp__crm__*']}",
		"jobs/sound.yaml", "{no_agent: true, script: fetch.sh}",
		"jobs/broken.yaml", "{no_agent: true, script: 'fetch.sh | absent-filter'}")

	wantExit(t, examine(t, h), 1, "ok model agent: answers =>", "fail mcp crm", "ok script sound", "fail script broken: absent-filter")
	if _, err := os.Stat(h.Path("work/sound/ran")); err == nil {
		t.Error("doctor ran a script")
	}
}

func TestDoctorChecksAJobsMCPTools(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil)
	for i := range 130 {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("find", i), InputSchema: map[string]any{"type": "object"}}, nil)
	}
	listening := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer listening.Close()

	model := rig.NewModel(t, rig.Script(rig.Use("say_ok", rig.Args{})))
	h := rig.NewHome(t, "config.yaml", model.Config()+"\nmcp_servers: {crm: {url: '"+listening.URL+"'}}",
		"jobs/all.yaml", "{prompt: go, tools: ['mcp__crm__*']}",
		"jobs/typo.yaml", "{prompt: go, tools: [mcp__crm__fnd]}")
	wantExit(t, examine(t, h), 1, "ok mcp crm: answers, with 130 tools", "warn tools all: it has 130 tools", "fail tools typo")
}
