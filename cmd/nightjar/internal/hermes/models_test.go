package hermes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// convert plans the import of a home with these files, given as names and texts in turn.
func convert(t *testing.T, files ...string) *Plan {
	t.Helper()
	source := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(source, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	plan, err := Read(source, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func notesOf(plan *Plan) string {
	var all strings.Builder
	for _, note := range plan.notes {
		all.WriteString(note.Subject + ": " + note.Detail + "\n")
	}
	return all.String()
}

func TestDefaultModel(t *testing.T) {
	type want = map[string]string
	for name, c := range map[string]struct {
		config, env, note string
		want              want
	}{
		"a custom host gets no key": {
			config: "model: {default: m, provider: custom, base_url: 'https://llm.example.com/v1'}",
			want:   want{"key_env": unsetKeyVariable},
			note:   "is sent no key",
		},
		"nor does one that is called openai": {
			config: "model: {default: m, provider: openai}\nproviders: {openai: {base_url: 'https://llm.example.com/v1'}}",
			want:   want{"key_env": unsetKeyVariable},
		},
		"nor one from OPENAI_BASE_URL": {
			config: "model: {default: m, provider: custom}",
			env:    "OPENAI_BASE_URL=https://llm.example.com/v1",
			want:   want{"key_env": unsetKeyVariable, "base_url": "https://llm.example.com/v1"},
		},
		"nor a look-alike": {
			config: "model: {default: m, base_url: 'https://api.openai.example/v1'}",
			want:   want{"key_env": unsetKeyVariable},
		},
		"nor LM Studio": {
			config: "model: {default: m, provider: lmstudio}",
			want:   want{"key_env": unsetKeyVariable},
		},
		"a host gets the key that bears its name": {
			config: "model: {default: m, provider: custom, base_url: 'https://api.groq.com/openai/v1'}",
			env:    "GROQ_API_KEY=synthetic",
			want:   want{"key_env": "GROQ_API_KEY"},
		},
		"an unlisted provider gets its own": {
			config: "model: {default: m, provider: new-lab, base_url: 'https://llm.example.com/v1'}",
			env:    "NEW_LAB_API_KEY=synthetic",
			want:   want{"key_env": "NEW_LAB_API_KEY"},
		},
		"OpenAI gets OpenAI's": {
			config: "model: {default: openai/gpt-5.4, provider: custom, base_url: 'https://api.openai.com/v1'}",
			want:   want{"key_env": "OPENAI_API_KEY", "default": "gpt-5.4"},
		},
		"Claude at Anthropic": {
			config: "model: {default: anthropic/claude-sonnet-4.6, provider: anthropic, base_url: 'https://openrouter.ai/api/v1'}",
			want:   want{"default": "claude-sonnet-4-6", "api_mode": messagesAPI, "base_url": "https://api.anthropic.com/v1"},
		},
		"Claude at a router": {
			config: "model: claude-sonnet-4.6",
			env:    "OPENROUTER_API_KEY=synthetic",
			want:   want{"default": "anthropic/claude-sonnet-4.6", "api_mode": "", "key_env": "OPENROUTER_API_KEY"},
		},
		"a key of Kimi's coding plan": {
			config: "model: {default: kimi-k2.5, provider: kimi}",
			env:    "KIMI_API_KEY=sk-kimi-synthetic",
			want:   want{"base_url": "https://api.kimi.com/coding/v1", "api_mode": messagesAPI},
			note:   "may refuse Nightjar",
		},
		"MiniMax": {
			config: "model: {default: minimax/MiniMax-M2.7, provider: minimax}",
			env:    "MINIMAX_API_KEY=synthetic",
			want: want{
				"default": "MiniMax-M2.7", "base_url": "https://api.minimax.io/anthropic/v1", "api_mode": messagesAPI,
				"key_env": "MINIMAX_API_KEY", "extra_headers": "map[Authorization:Bearer ${MINIMAX_API_KEY}]",
			},
		},
		"a proxy with api_mode": {
			config: "model: {default: m, provider: custom, base_url: 'http://127.0.0.1:1', api_mode: anthropic_messages}",
			want:   want{"base_url": "http://127.0.0.1:1/v1", "api_mode": messagesAPI},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := convert(t, "config.yaml", c.config, ".env", "OPENAI_API_KEY=synthetic\n"+c.env)
			for key, want := range c.want {
				if got := text(plan.settings.sub("model")[key]); got != want {
					t.Errorf("%s: got %q, want %q", key, got, want)
				}
			}
			if notes := notesOf(plan); !strings.Contains(notes, c.note) {
				t.Errorf("no note says %q:\n%s", c.note, notes)
			}
		})
	}
}

func TestJobsThatAskForHermesSilenceAreNoted(t *testing.T) {
	for prompt, want := range map[string]bool{
		"If nothing is new, answer NO_REPLY.":       true,
		"Else say '[SILENT] No changes'.":           true,
		"If nothing is new, reply only [SILENT].":   false,
		"List the mails that have had no reply yet": false,
	} {
		plan := convert(t, "cron/jobs.json", `[{"name": "watch", "prompt": "`+prompt+`"}]`)
		if got := strings.Contains(notesOf(plan), "job watch: its prompt or a skill asks for"); got != want {
			t.Errorf("%q: noted is %v, want %v", prompt, got, want)
		}
	}
}
