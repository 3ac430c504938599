package night

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// hostedModel serves whole bodies, for the answers that rig's stand-in does not give.
func hostedModel(t *testing.T, answer func(request gjson.Result) (status int, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		status, body := answer(gjson.ParseBytes(request))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// providerRecipe returns the first YAML block under a heading of docs/providers.md.
func providerRecipe(t *testing.T, heading string) string {
	page, err := os.ReadFile("../../../../../docs/providers.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## "+heading)
	_, block, _ := strings.Cut(section, "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

func wantRunCost(t *testing.T, run jobs.Run, usd float64) {
	t.Helper()
	want(t, run, jobs.OK, "")
	if run.Usage.USD == nil {
		t.Fatal("the run has no cost")
	}
	if math.Abs(*run.Usage.USD-usd) > 1e-9 {
		t.Errorf("the run cost $%g, want $%g", *run.Usage.USD, usd)
	}
}

func TestTheFlexRecipeBooksEachTierAtItsOwnPrice(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	address := hostedModel(t, func(request gjson.Result) (int, string) {
		tier := "default"
		if request.Get("service_tier").Str == "flex" {
			tier = "flex"
		}
		if tier == "flex" && full.Load() {
			return http.StatusTooManyRequests, `{"error":{"code":"resource_unavailable","message":"Resource Unavailable"}}`
		}
		return http.StatusOK, fmt.Sprintf(`{"service_tier":%q,"choices":[{"message":{"content":"Done."},"finish_reason":"stop"}],
			"usage":{"prompt_tokens":10000,"completion_tokens":2000}}`, tier)
	})
	settings := strings.ReplaceAll(providerRecipe(t, "Half-price nights"), "https://api.openai.com/v1", address)
	h := rig.NewHome(t, "config.yaml", settings, "jobs/a.yaml", "prompt: Report.")

	wantRunCost(t, h.Run("a"), 0.001)
	full.Store(true)
	wantRunCost(t, h.Run("a"), 0.002)
}

func TestTheClaudeRecipePaysForASharedPromptOnce(t *testing.T) {
	t.Parallel()
	var cached atomic.Value
	address := hostedModel(t, func(request gjson.Result) (int, string) {
		shared := request.Get("[tools,system]").Raw
		usage := "cache_creation_input_tokens"
		if strings.Contains(shared, "cache_control") && cached.Swap(shared) == shared {
			usage = "cache_read_input_tokens"
		}
		return http.StatusOK, `{"type":"message","stop_reason":"tool_use","usage":{"input_tokens":100,"output_tokens":10,"` + usage + `":2000},
			"content":[{"type":"tool_use","id":"toolu_1","name":"submit_result","input":{"email":"ada@example.com"}}]}`
	})
	settings := strings.ReplaceAll(providerRecipe(t, "Claude"), "https://api.anthropic.com/v1", address)
	h := rig.NewHome(t, "config.yaml", settings, "work/leads/inbox/a.csv", leads(0, 3),
		"jobs/leads.yaml", strings.Replace(batchJob, "max:", "concurrency: 1, max:", 1))

	const own, write, read = 100*3 + 10*15, 2000 * 3.75, 2000 * 0.30 // millionths of a dollar
	wantRunCost(t, h.Run("leads"), (3*own+write+2*read)/1e6)
}

func TestAThrottleSlowsABatchAndAGuardrailFailsOneItem(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		switch {
		case asked.Add(1) <= 6:
			return rig.Reply{Status: http.StatusTooManyRequests, Text: "Rate limit reached. Please try again in 1s."}
		case r.Field("email") == "blocked@example.com":
			return rig.Reply{Status: http.StatusForbidden, Text: "Request blocked: a pattern matched"}
		}
		return qualify(r)
	})
	h := rig.NewHome(t, "config.yaml", model.Config(), "jobs/leads.yaml", batchJob,
		"work/leads/inbox/a.csv", "email\nblocked@example.com\n", "work/leads/inbox/b.csv", leads(0, 8))

	items := h.Run("leads").Items
	if items != (jobs.ItemCounts{Done: 8, Failed: 1}) {
		t.Errorf("got %+v, want 8 done and 1 failed", items)
	}
}
