package hooks

import (
	"encoding/json"
	"maps"
	"slices"
)

// sample makes the synthetic event of `hooks test` and `hooks doctor`.
func sample(event, tool string, overlay map[string]any) Event {
	e := Event{Name: event, Job: "example", Run: "test-run", SessionID: "test-session", Extra: map[string]any{}}
	for _, fields := range sampleFields(event) {
		_ = json.Unmarshal([]byte("{"+fields+"}"), &e.Extra) // constants, which a test checks
	}

	if takesMatcher(event) || event == TransformToolResult {
		e.Tool = tool
		e.Args = sampleArgs(tool)
	}

	for key, value := range overlay {
		text, _ := value.(string)
		object, _ := value.(map[string]any)
		switch key {
		case "hook_event_name", "profile", "tool_name":
		case "args", "tool_input":
			e.Args = object
		case "session_id":
			e.SessionID = text
		case "cwd":
			e.Workdir = text
		case "extra":
			maps.Copy(e.Extra, object)
		default:
			e.Extra[key] = value
		}
	}
	return e
}

// sampleTool picks a tool that the hook would really be given.
func sampleTool(m matcher) string {
	tools := []string{"terminal", "write_file", "patch", "read_file", "search_files", "execute_code", "web_extract", "delegate_task", "send_message", m.source}
	return tools[max(0, slices.IndexFunc(tools, m.matches))]
}

func sampleArgs(tool string) map[string]any {
	switch tool {
	case "terminal":
		return map[string]any{"command": "echo hello"}
	case "read_file":
		return map[string]any{"path": "example.txt"}
	case "write_file":
		return map[string]any{"path": "example.txt", "content": "hello\n"}
	case "patch":
		return map[string]any{"path": "example.txt", "old_string": "hello", "new_string": "goodbye"}
	case "search_files":
		return map[string]any{"pattern": "hello"}
	case "execute_code":
		return map[string]any{"code": "print('hello')"}
	case "web_extract":
		return map[string]any{"urls": []any{"https://example.com/"}}
	case "delegate_task":
		return map[string]any{"goal": "Say hello."}
	case "send_message":
		return map[string]any{"target": "example", "message": "Hello."}
	}
	return map[string]any{}
}

// sampleFields returns the extra fields of event, as pieces of a JSON object.
func sampleFields(event string) []string {
	const (
		turn     = `"task_id":"test-task","turn_id":"test-turn"`
		model    = `"model":"example-model","platform":"cron"`
		call     = `"tool_call_id":"test-call","api_request_id":"test-request"`
		trace    = `"middleware_trace":[]`
		result   = `"result":"{\"output\":\"hello\",\"exit_code\":0}","duration_ms":12,"status":"ok","error_type":null,"error_message":null`
		prompt   = `"user_message":"Say hello.","conversation_history":[]`
		api      = `"api_request_id":"test-request","provider":"example","base_url":"https://api.example.com/v1","api_mode":"chat_completions","api_call_count":1,"started_at":1800000000`
		ended    = `"api_duration":1.5,"ended_at":1800000001.5`
		message  = `"assistant_message":{"role":"assistant","content":"Hello.","tool_calls":[]}`
		usage    = `"usage":{"input_tokens":100,"output_tokens":5,"cache_read_tokens":0,"prompt_tokens":100,"total_tokens":105}`
		approval = `"command":"git push --force","description":"force push","pattern_key":"git-force","pattern_keys":["git-force"],"session_key":"test-session","surface":"cron","turn_id":"test-turn","tool_call_id":"test-call"`
		child    = `"parent_turn_id":"test-turn","child_session_id":"test-child","child_role":"leaf"`
		task     = `"task_id":"ada@example.com","board":"example","assignee":"example","run_id":"test-run","profile_name":"default"`
		run      = `"trigger":"schedule","scheduled_at":"2027-01-15T08:00:00Z"`
	)
	return map[string][]string{
		PreToolCall:          {turn, call, trace},
		PostToolCall:         {turn, call, trace, result},
		TransformToolResult:  {turn, call, result},
		PreLLMCall:           {turn, model, prompt, `"is_first_turn":true,"sender_id":""`},
		PostLLMCall:          {turn, model, prompt, `"assistant_response":"Hello."`},
		TransformLLMOutput:   {model, `"response_text":"Hello."`},
		PreVerify:            {model, `"coding":true,"attempt":0,"final_response":"Done.","changed_paths":["example.txt"]`},
		OnSessionStart:       {model},
		OnSessionEnd:         {turn, model, `"completed":true,"failed":false,"interrupted":false,"turn_exit_reason":"text_response"`},
		PreAPIRequest:        {turn, model, api, `"retry_count":0,"message_count":2,"tool_count":5,"approx_input_tokens":100,"request_char_count":400,"max_tokens":null,"user_message":"Say hello.","request":{"method":"POST","body":{"model":"example-model","messages":[]}}`},
		PostAPIRequest:       {turn, model, api, ended, message, usage, `"finish_reason":"stop","message_count":2,"response_model":"example-model","assistant_content_chars":6,"assistant_tool_call_count":0,"response":{"model":"example-model","finish_reason":"stop",` + message + "," + usage + "}"},
		APIRequestError:      {turn, model, api, ended, `"status_code":429,"retry_count":0,"max_retries":3,"retryable":true,"reason":"rate_limit","error":{"type":"rate_limit","message":"Too many requests."}`},
		PreApprovalRequest:   {approval},
		PostApprovalResponse: {approval, `"choice":"deny","decided_by":"cron_mode"`},
		SubagentStart:        {child, `"parent_subagent_id":null,"child_subagent_id":"test-child","child_goal":"Say hello."`},
		SubagentStop:         {child, `"child_summary":"Hello.","child_status":"completed","tool_call_history":[],"duration_ms":1200`},
		TaskClaimed:          {task},
		TaskCompleted:        {task, `"summary":"Qualified."`},
		TaskBlocked:          {task, `"reason":"no result was submitted"`},
		PreGatewayDispatch:   {`"task_id":"ada@example.com","type":"row","path":"inbox/leads.csv","fields":{"email":"ada@example.com"},"text":"email: ada@example.com"`},
		OnRunStart:           {run},
		OnRunEnd:             {run, `"status":"ok","reason":"","output":"Hello.","record":{"id":"test-run","job":"example","status":"ok"}`},
		PreSend:              {`"id":"test-draft","item":"","channel":"example","to":"ada@example.com","subject":"Hello","message":"Hello.","data":null`},
	}[event]
}
