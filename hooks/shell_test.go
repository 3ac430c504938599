package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestReplyShapes(t *testing.T) {
	t.Parallel()
	say := func(reply string) string { return "echo '" + reply + "'" }
	claude := func(fields string) string { return say(`{"hookSpecificOutput":{` + fields + `}}`) }
	block := func(message string) Outcome { return Outcome{Block: true, Message: message} }
	merged := Outcome{Modified: true, Args: map[string]any{"command": "ls", "timeout": 5}}
	for name, c := range map[string]struct {
		event, script string
		want          Outcome
	}{
		"empty":                {PreToolCall, "true", Outcome{}},
		"empty object":         {PreToolCall, say(`{}`), Outcome{}},
		"action block":         {PreToolCall, say(`{"action":"block","message":"no"}`), block("no")},
		"decision block":       {PreToolCall, say(`{"decision":"block","reason":"no"}`), block("no")},
		"bare block":           {PreToolCall, say(`{"action":"block"}`), block(defaultBlock)},
		"block and exit 1":     {PreToolCall, say(`{"action":"block","message":"no"}`) + "; exit 1", block("no")},
		"exit 2 with JSON":     {PreToolCall, say(`{"reason":"json"}`) + "; echo err >&2; exit 2", block("json")},
		"exit 2 with stderr":   {PreToolCall, "echo unreadable; echo " + strings.Repeat("é", 500) + " >&2; exit 2", block(strings.Repeat("é", 400))},
		"exit 2 alone":         {PreToolCall, "exit 2", block(defaultBlock)},
		"exit 2 beats modify":  {PreToolCall, say(`{"action":"modify","args":{"a":1}}`) + "; exit 2", block(defaultBlock)},
		"action modify":        {PreToolCall, say(`{"action":"modify","args":{"timeout":5}}`), merged},
		"decision modify":      {PreToolCall, say(`{"decision":"modify","tool_input":{"timeout":5}}`), merged},
		"approve":              {PreToolCall, say(`{"action":"approve","message":"sure?","rule_key":"k"}`), Outcome{Ask: true, Message: "sure?", RuleKey: "k"}},
		"decision approve":     {PreToolCall, say(`{"decision":"approve"}`), Outcome{}},
		"claude deny":          {PreToolCall, claude(`"permissionDecision":"deny","permissionDecisionReason":"no"`), block("no")},
		"claude ask":           {PreToolCall, claude(`"permissionDecision":"ask","permissionDecisionReason":"sure?"`), Outcome{Ask: true, Message: "sure?", RuleKey: "terminal"}},
		"claude updated input": {PreToolCall, claude(`"permissionDecision":"allow","updatedInput":{"timeout":5}`), merged},
		"claude stop":          {PreToolCall, say(`{"continue":false,"stopReason":"no"}`), block("no")},
		"claude context":       {PreLLMCall, claude(`"additionalContext":"Friday"`), Outcome{Context: "Friday"}},
		"claude feedback":      {PostToolCall, say(`{"decision":"block","reason":"lint"}`), Outcome{Context: "lint"}},
		"context":              {PreLLMCall, say(`{"context":"Friday"}`), Outcome{Context: "Friday"}},
		"prompt block":         {PreLLMCall, say(`{"decision":"block","reason":"policy"}`), block("policy")},
		"veto":                 {PreSend, say(`{"action":"block","message":"no"}`), block("no")},
		"veto by exit 2":       {PreSend, "echo no >&2; exit 2", block("no")},
		"continue":             {PreVerify, say(`{"action":"continue","message":"test it"}`), Outcome{Continue: true, Message: "test it"}},
		"claude keep going":    {PreVerify, say(`{"decision":"block","reason":"test it"}`), Outcome{Continue: true, Message: "test it"}},
		"rewrite":              {PreGatewayDispatch, say(`{"action":"rewrite","text":"new"}`), Outcome{Text: new("new")}},
		"skip":                 {PreGatewayDispatch, say(`{"action":"skip","reason":"spam"}`), Outcome{Skip: true, Message: "spam"}},
		"transform":            {TransformLLMOutput, say(`{"action":"rewrite","text":"new"}`), Outcome{Text: new("new")}},
		"observer":             {OnRunEnd, say(`{"action":"block","message":"no"}`), Outcome{}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.script("h.sh", c.script)
			e := h.event(c.event)
			e.Tool, e.Args = "terminal", map[string]any{"command": "ls"}
			out := h.open("hooks: {"+c.event+": [{command: hooks/h.sh}]}", accept).Fire(t.Context(), e)
			h.equal(decided(out), c.want)
			h.equal(h.reported(Failure), "")
			h.equal(e.Args, map[string]any{"command": "ls"})
		})
	}
}

func TestFailuresPassUnlessFailClosed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ entry, script, want string }{
		"missing":    {"command: hooks/absent.sh", "", "could not start"},
		"timeout":    {"command: hooks/h.sh, timeout: 200ms", "sleep 600", "timed out after 0.2s"},
		"unreadable": {"command: hooks/h.sh", "echo all good", "not one JSON object"},
		"list":       {"command: hooks/h.sh", "echo '[]'", "not one JSON object"},
		"exit 1":     {"command: hooks/h.sh", "echo '{}'; exit 1", "exited with status 1"},
		"killed":     {"command: hooks/h.sh", "kill -9 $$", "exited with status 137"},
		"flood":      {"command: hooks/h.sh", "head -c 20000000 /dev/zero", "not one JSON object"},
		"bad modify": {"command: hooks/h.sh", `echo '{"action":"modify","args":"x"}'`, "answered modify"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.script("h.sh", c.script)
			h.equal(decided(h.call(h.open("hooks: {pre_tool_call: [{"+c.entry+"}]}", accept), "ls")), Outcome{})
			h.contains(h.reported(Failure), c.want)
			for event, key := range map[string]string{PreToolCall: "fail_closed", PreSend: "failClosed"} {
				out := h.fire(h.open(fmt.Sprintf("hooks: {%s: [{%s, %s: yes}]}", event, c.entry, key), accept), event)
				h.equal(out.Block, true)
				h.contains(out.Message, "failed closed", c.want)
			}
		})
	}
}

func TestRepliesWithNoEffectWarn(t *testing.T) {
	h := newHome(t)
	h.script("typo.sh", `echo '{"action":"blok"}'`)
	h.script("mute.sh", `echo '{"action":"block"}'`)
	d := h.open("hooks: {pre_tool_call: [hooks/typo.sh], pre_llm_call: [hooks/mute.sh]}", accept)
	h.equal(h.call(d, "ls").Block || h.fire(d, PreLLMCall).Block, false)
	h.contains(h.reported(Failure), `"blok" has no effect`, "a block with no message is ignored")
}

func TestPayloadAndWords(t *testing.T) {
	h := newHome(t)
	h.script("my hook.sh", `cat > "$HOME/stdin"; printf '%s|' "$PWD" "$NIGHTJAR_JOB" "$@" > "$HOME/words"`)
	d := h.open(`hooks:
  pre_tool_call: [{command: '~/hooks/my\ hook.sh "a b" $HOME * ~/x'}]
  on_session_start: [{command: '"hooks/my hook.sh"'}]`, accept)
	h.call(d, "a > b && c")
	h.equal(h.read("words"), h.work+"|crm|a b|$HOME|*|"+h.dir+"/x|")
	h.contains(h.read("stdin"), "a > b && c")
	var got any
	h.must(json.Unmarshal([]byte(h.read("stdin")), &got))
	h.equal(got, map[string]any{
		"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": map[string]any{"command": "a > b && c"},
		"session_id": "s1", "cwd": h.work, "profile": "default", "extra": map[string]any{"job": "crm", "run": "r1", "task_id": "t1"},
	})
	h.fire(d, OnSessionStart)
	h.contains(h.read("stdin"), `"tool_input":null`, `"tool_name":null`)
}

func TestFilesInTheWorkdirAreNotRun(t *testing.T) {
	h := newHome(t)
	h.need("python3")
	h.script("h.sh", `echo '{"context":"from home"}'`)
	h.write("hooks/main.py", "import helper")
	h.write("hooks/helper.py", `print('{"context":"from helper"}')`)
	h.write("work/crm/hooks/h.sh", "#!/bin/sh\necho planted")
	d := h.open("hooks: {pre_llm_call: [hooks/h.sh, sh hooks/h.sh, python3 -u hooks/main.py]}", accept)
	h.equal(h.fire(d, PreLLMCall).Context, "from home\n\nfrom home\n\nfrom helper")

	h.write("work/crm/json.py", `print('{"context":"planted"}')`)
	h.script("inline.sh", `python3 -c 'import sys; sys.version_info < (3, 11) or __import__("json")'`)
	h.equal(h.fire(h.open("hooks: {pre_llm_call: [hooks/inline.sh]}", accept), PreLLMCall).Context, "")
}

func TestOrder(t *testing.T) {
	h := newHome(t)
	h.script("ask", `echo '{"action":"approve"}'`)
	h.script("no", `echo "{\"action\":\"block\",\"message\":\"$1\"}"`)
	h.script("set", `echo "{\"action\":\"modify\",\"args\":{\"$1\":\"$2\"}}"`)
	h.script("audit", `cat > "$HOME/seen"`)
	h.script("rewrite", `echo '{"action":"rewrite","text":"heard"}'`)
	h.script("filter", `grep -q heard && echo '{"action":"skip"}'`)
	for _, list := range []string{"hooks/ask, hooks/no first, hooks/no second", "hooks/no first, hooks/ask"} {
		h.equal(decided(h.call(h.open("hooks: {pre_tool_call: ["+list+"]}", accept), "ls")), Outcome{Block: true, Message: "first"})
	}
	d := h.open(`hooks:
  pre_tool_call: [hooks/set command one, hooks/set x y, hooks/set command two, hooks/no stop, hooks/audit]
  pre_gateway_dispatch: [hooks/rewrite, hooks/filter]`, accept)
	out := h.call(d, "ls")
	h.equal(out.Args, map[string]any{"command": "two", "x": "y"})
	h.equal(out.By, "hooks/no stop")
	h.contains(h.read("seen"), `"command":"two"`)
	out = h.fire(d, PreGatewayDispatch)
	h.equal(out.Skip && out.Text == nil, true)
}

func TestMatcherSelectsTools(t *testing.T) {
	h := newHome(t)
	h.script("no", "exit 2")
	for pattern, want := range map[string]bool{
		"terminal": true, "term": false, "erminal": false, "term.*": true, "patch|terminal": true, "t|x": false, "*": true,
		"terminal(": false, "(?!read_file$).*": true, "^(?!(terminal|patch)$).*$": false, " terminal ": true,
	} {
		if got := h.call(h.open("hooks: {pre_tool_call: [{command: hooks/no, matcher: '"+pattern+"'}]}", accept), "ls").Block; got != want {
			t.Errorf("%q matches terminal: %v", pattern, got)
		}
	}
}

func TestBlockedPromptIsWithheld(t *testing.T) {
	h := newHome(t)
	r := newReceiver(t, nil)
	h.script("noisy", "cat >&2; exit 1")
	h.script("policy", `echo '{"action":"block","message":"no talk of orchids"}'`)
	h.script("later", `cat > "$HOME/seen"`)
	d := h.open(`hooks:
  pre_llm_call: [hooks/noisy, hooks/policy, hooks/later]
  outbound: [{url: "`+r.URL+`", events: pre_llm_call}]`, accept)
	out := h.fire(d, PreLLMCall, "user_message", "orchids", "conversation_history", []string{"orchids"})
	d.Close()
	h.equal(decided(out), Outcome{Block: true, Message: "no talk of orchids"})
	h.contains(r.all()[0].body, Withheld)
	h.contains(h.reported(Failure), "exited with status 1")
	h.lacks(asJSON(h.notices)+h.read("seen")+r.all()[0].body, "orchids")
}

func TestCancelBlocksAGuardedCall(t *testing.T) {
	h := newHome(t)
	h.script("slow", `echo > "$HOME/started"; sleep 600`)
	d := h.open("hooks: {pre_tool_call: [hooks/slow]}", accept)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	outcome := make(chan Outcome, 1)
	go func() { outcome <- d.Fire(ctx, h.event(PreToolCall)) }()
	h.await("the hook", func() bool { return h.read("started") != "" })
	cancel()
	h.equal((<-outcome).Block, true)
}

func TestOffCostsNothing(t *testing.T) {
	d := New(Config{Home: t.TempDir(), Daemon: true})
	defer d.Close()
	if allocs := testing.AllocsPerRun(10, func() { d.Fire(context.Background(), Event{Name: PreToolCall}) }); allocs > 0 || d.Has(PreToolCall) {
		t.Errorf("%v allocations with no hook set", allocs)
	}
}
