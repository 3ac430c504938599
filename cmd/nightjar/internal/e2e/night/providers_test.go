package night

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func alerting(ops *rig.Receiver) string {
	return fmt.Sprintf("channels: {ops: {type: webhook, url: %q}}\ndefaults: {on_failure: [ops]}\n", ops.URL)
}

func TestAFaultThatNeedsAPersonStopsTheBatch(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]rig.Reply{
		"key":   {Status: http.StatusUnauthorized, Text: "Incorrect API key"},
		"quota": {Status: http.StatusTooManyRequests, Text: "You exceeded your current quota, please check your plan and billing details (insufficient_quota)"},
		"model": {Status: http.StatusNotFound, Text: "The model does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, ops := rig.NewModel(t, rig.Script(fault)), rig.NewReceiver(t, nil)
			h := rig.NewHome(t, "config.yaml", model.Config()+alerting(ops), "jobs/leads.yaml", batchJob, "work/leads/inbox/a.csv", leads(0, 40))
			run := h.Run("leads")
			if want(t, run, jobs.Failed, name); run.Items != (jobs.ItemCounts{Pending: 40}) || len(model.Requests()) > 4 || len(ops.Bodies()) != 1 {
				t.Errorf("%+v after %d requests, with %d alerts", run.Items, len(model.Requests()), len(ops.Bodies()))
			}
		})
	}
}

func TestAnOutageFallsBack(t *testing.T) {
	t.Parallel()
	down, spare := rig.NewModel(t, rig.Script(rig.Reply{Status: 503, Text: "overloaded"})), rig.NewModel(t, rig.Script(rig.Say("Done.")))
	h := rig.NewHome(t, "jobs/a.yaml", "prompt: Report.\n",
		"config.yaml", down.Config()+fmt.Sprintf("providers: {spare: {base_url: %q}}\nfallback_providers: [{provider: spare, model: other}]\n", spare.URL))
	if want(t, h.Run("a"), jobs.OK, ""); len(down.Requests()) < 2 || spare.Requests()[0].Model != "other" {
		t.Errorf("%d tries, then %+v", len(down.Requests()), spare.Requests())
	}
}

func TestLimitsAndEmptyAnswers(t *testing.T) {
	t.Parallel()
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		switch word, _, _ := strings.Cut(r.User(), "\n"); word {
		case "empty":
			return rig.Say(" ")
		case "same":
			return rig.Use("read_file", rig.Args{"path": "none"})
		case "stall":
			return hang(r)
		}
		return rig.Use("write_file", rig.Args{"path": fmt.Sprint(r.Turn()), "content": "x"})
	})
	h := rig.NewHome(t, "config.yaml", model.Config(), "jobs/empty.yaml", "prompt: empty", "jobs/same.yaml", "prompt: same",
		"jobs/stall.yaml", "{prompt: stall, limits: {timeout: 1s}}", "jobs/turns.yaml", "{prompt: busy, limits: {turns: 3}}", "jobs/tokens.yaml", "{prompt: busy, limits: {tokens: 300}}")
	want(t, h.Run("empty"), jobs.Failed, "empty")
	want(t, h.Run("same"), jobs.Failed, "repeated the same read_file call")
	want(t, h.Run("stall"), jobs.Timeout, "limits.timeout")
	want(t, h.Run("turns"), jobs.Failed, "after 3 turns")
	want(t, h.Run("tokens"), jobs.OverBudget, "limits.tokens")
}

func TestOldToolOutputGoesFirst(t *testing.T) {
	t.Parallel()
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		switch {
		case len(r.Body) > 25_000:
			return rig.Reply{Status: 400, Text: "This model's maximum context length is 4096 tokens (context_length_exceeded)"}
		case r.Turn() < 3:
			return rig.Use("read_file", rig.Args{"path": fmt.Sprint(r.Turn())})
		}
		return rig.Say("Read them all.")
	})
	page := func(word string) string { return strings.Repeat(strings.Repeat(word+" ", 20)+"\n", 80) }
	h := rig.NewHome(t, "config.yaml", model.Config(), "jobs/a.yaml", "prompt: Read.", "work/a/0", page("alpha"), "work/a/1", page("bravo"), "work/a/2", page("delta"))
	want(t, h.Run("a"), jobs.OK, "")
	if last := model.Requests()[len(model.Requests())-1].Body; strings.Contains(last, "alpha") || !strings.Contains(last, "delta") {
		t.Error("the wrong output was dropped")
	}
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	// A request uses 100 + 10 tokens, and is reserved for by its size: about 750, and at first 1,000 more.
	const price = "prices: {agent: {input: 0, output: 20000}}\n" // $0.20 a request
	for name, c := range map[string]struct {
		config, job  string
		done, second int // items that the first run does, and the next
	}{
		"run_tokens":   {"", "budget: {run_tokens: 1780}\n", 10, 10},
		"run_usd":      {price, "budget: {run_usd: 20.1}\n", 100, 100},
		"daily_tokens": {"", "budget: {daily_tokens: 1780}\n", 10, 0},
		"daily_usd":    {price + "budget: {daily_usd: 20.1}\n", "", 100, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := rig.NewModel(t, qualify)
			h := rig.NewHome(t, "config.yaml", model.Config()+c.config, "work/leads/inbox/a.csv", leads(0, 210),
				"jobs/leads.yaml", strings.Replace(batchJob, "max:", "concurrency: 16, max:", 1)+c.job)
			run := h.Run("leads")
			if want(t, run, jobs.OverBudget, name); run.Items != (jobs.ItemCounts{Done: c.done, Pending: 210 - c.done}) || len(model.Requests()) != c.done {
				t.Errorf("%+v after %d requests", run.Items, len(model.Requests()))
			}
			if (run.Usage.USD == nil) != (c.config == "") {
				t.Errorf("the cost is %v", run.Usage.USD)
			}
			if next := h.Run("leads"); next.Status != jobs.OverBudget || next.Items.Done != c.second {
				t.Errorf("the next run: %+v", next)
			}
		})
	}
	h := rig.NewHome(t, "config.yaml", rig.NewModel(t, qualify).Config(), "jobs/a.yaml", "prompt: x\nbudget: {run_usd: 1}\n")
	if r := h.Try("run", "a"); r.Exit != 2 || !strings.Contains(r.Stderr, "jobs/a.yaml:2") || !strings.Contains(r.Stderr, "price") {
		t.Errorf("a dollar cap with no price: %+v", r)
	}
}

func TestOneAlertForEachFailureAndOneOnRecovery(t *testing.T) {
	t.Parallel()
	ops, monitor := rig.NewReceiver(t, nil), rig.NewReceiver(t, nil)
	h := rig.NewHome(t, "config.yaml", alerting(ops),
		"jobs/a.yaml", fmt.Sprintf("{no_agent: true, script: 'echo at $(date +%%N) >&2; exit $(cat status)', heartbeat: %q}", monitor.URL))
	for i, step := range []struct {
		status         string
		alerts, pulses int
	}{{"0", 0, 1}, {"1", 1, 1}, {"1", 1, 1}, {"2", 2, 1}, {"1", 2, 1}, {"0", 3, 2}, {"0", 3, 3}, {"1", 4, 3}} {
		h.Write("work/a/status", step.status)
		if h.Run("a"); len(ops.Bodies()) != step.alerts || len(monitor.Bodies()) != step.pulses {
			t.Fatalf("after run %d: %d heartbeats, and alerts %v", i+1, len(monitor.Bodies()), ops.Bodies())
		}
	}
	rig.Contains(t, ops.Bodies()[2], "recovered")
}

func TestRetry(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	model := rig.NewModel(t, func(rig.Request) rig.Reply {
		if asked.Add(1) < 3 {
			return rig.Reply{Status: 400, Text: "not now"}
		}
		return rig.Say("Done.")
	})
	ops := rig.NewReceiver(t, nil)
	h := rig.NewHome(t, "config.yaml", model.Config()+alerting(ops), "jobs/mends.yaml", "{prompt: x, retry: {attempts: 3, backoff: 50ms}}",
		"jobs/never.yaml", "{no_agent: true, script: 'false', retry: {attempts: 2, backoff: 50ms}}")
	daemon := h.Daemon()
	h.Must("trigger", "mends")
	h.Must("trigger", "never")
	if run := await(h, "mends", jobs.OK, 1)[0]; run.Trigger != "retry" || run.Attempt != 3 {
		t.Errorf("%+v", run)
	}
	await(h, "never", jobs.Failed, 2)
	if daemon.Stop(); len(h.Runs("never")) != 2 || len(ops.Bodies()) != 1 || !strings.Contains(ops.Bodies()[0], "never") {
		t.Errorf("%d runs, and alerts %v", len(h.Runs("never")), ops.Bodies())
	}
}
