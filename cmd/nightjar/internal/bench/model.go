package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// model is a stand-in on loopback. It does as little as it can, since it shares the cores.
func model(answer func(request []byte) (message string)) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":%s}],"usage":{"prompt_tokens":100,"completion_tokens":10}}`, answer(request))
	}))
}

func toolCall(id int, name, arguments string) string {
	return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"c%d","type":"function","function":{"name":%q,"arguments":%q}}]}`, id, name, arguments)
}

func modelHome(url, job string) string {
	dir := newDir()
	write(dir, "config.yaml", fmt.Sprintf("model: {default: m, base_url: %q}\n", url))
	write(dir, "jobs/job.yaml", job)
	return dir
}

// calls is a whole run of 20 commands, a model reply for each, and the size of its first request.
func calls() {
	const n = 20
	var firstRequestBytes atomic.Int64
	var commandsRun atomic.Int64 // those whose output came back to the model
	server := model(func(request []byte) string {
		turn := bytes.Count(request, []byte(`"tool_call_id"`))
		commandsRun.Store(int64(bytes.Count(request, []byte("said 42"))))
		if turn == 0 {
			firstRequestBytes.Store(int64(len(request)))
		}
		switch {
		case turn == n:
			return `{"role":"assistant","content":"Done."}`
		case bytes.Contains(request, []byte(`"name":"terminal"`)):
			return toolCall(turn, "terminal", fmt.Sprintf(`{"command":"echo %d said $((6*7))"}`, turn))
		}
		return toolCall(turn, "exec", fmt.Sprintf(`{"action":"run","command":"echo %d said 4''2"}`, turn))
	})
	defer server.Close()

	home := modelHome(server.URL, "prompt: Count to twenty.\n")
	names := []string{"bash -c", "nightjar"}
	runs := []func(){func() {
		for i := range n {
			cmd := exec.Command("bash", "-c", fmt.Sprintf("echo %d said $((6*7))", i))
			cmd.Env = environment(home)
			output(cmd)
		}
	}, func() { output(nightjar().command(home, "run", "job")) }}

	if *picoclaw != "" {
		dir := newDir()
		session := 0
		configurePicoclaw(dir, server.URL)
		names, runs = append(names, "picoclaw"), append(runs, func() {
			session++
			output(picoclawContender().command(dir, "agent", "-s", fmt.Sprint("agent:bench-", session), "-m", "Count to twenty."))
		})
	}

	took := make([][]time.Duration, len(runs))
	sizes := make([]int64, len(runs))
	for range size(21, 1) {
		for i, run := range runs {
			commandsRun.Store(0)
			took[i] = append(took[i], timed(run))
			sizes[i] = firstRequestBytes.Load()
			if i > 0 && commandsRun.Load() < n {
				check(fmt.Errorf("%s ran %d of %d commands", names[i], commandsRun.Load(), n))
			}
		}
	}

	row(names[0], "%s for %d", ms(median(took[0])), n)
	for i := 1; i < len(runs); i++ {
		row(names[i], "%s, %.2fx; first request %d bytes", ms(median(took[i])), ratio(median(took[i]), median(took[0])), sizes[i])
	}
}

// batchHome has a job that turns n rows into a table.
func batchHome(url string, n, concurrency int) string {
	dir := modelHome(url, fmt.Sprintf(`prompt: Score this lead.
input: {files: inbox/*, key: [email], max: %d, concurrency: %d}
result: {schema: {type: object, properties: {score: {type: integer}}, required: [score]}, table: scores.csv}
`, n, concurrency))
	write(dir, "work/job/inbox/leads.csv", leadsCSV(n))
	return dir
}

func leadsCSV(n int) string {
	var text strings.Builder
	text.WriteString("Email,Company,Message\n")
	for i := range n {
		fmt.Fprintf(&text, "lead%d@example.com,Firm %d,\"We need %d seats, and would like a quote this week.\"\n", i, i, i%500)
	}
	return text.String()
}

// runBatch returns a run's time and its peak memory in MiB.
func runBatch(dir string, items int, env ...string) (took time.Duration, peak float64) {
	cmd := nightjar().command(dir, "run", "job", "--json")
	cmd.Env = append(cmd.Env, env...)
	var run jobs.Run
	took = timed(func() { check(json.Unmarshal([]byte(output(cmd)), &run)) })
	if run.Items.Done != items {
		check(fmt.Errorf("the run did %d of %d items", run.Items.Done, items))
	}
	return took, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// rate is a batch against a model that takes 200 ms.
func rate() { batchRate() }

func batchRate(env ...string) {
	const delay, concurrency = 200 * time.Millisecond, 32
	server := model(func([]byte) string {
		time.Sleep(delay)
		return toolCall(0, "submit_result", `{"score":5}`)
	})
	defer server.Close()
	n := size(1600, 64)
	ideal := delay * time.Duration(n/concurrency)
	took, _ := runBatch(batchHome(server.URL, n, concurrency), n, env...)
	row("ideal", "%s for %d items, %d at a time", ms(ideal), n, concurrency)
	row("nightjar", "%s, %.1f%% of the ideal rate", ms(took), 100*ratio(ideal, took))
}

// rows is how a batch's time and memory grow with its size, against an instant model.
func rows() {
	server := model(func([]byte) string { return toolCall(0, "submit_result", `{"score":5}`) })
	defer server.Close()
	few := size(10_000, 20)
	base, peak := runBatch(batchHome(server.URL, few, 4), few)
	row(fmt.Sprint(few, " rows"), "%s, peak %.1f MiB", ms(base), peak)
	dir := batchHome(server.URL, 10*few, 4)
	took, peak := runBatch(dir, 10*few)
	row(fmt.Sprint(10*few, " rows"), "%s, %.2fx, peak %.1f MiB", ms(took), ratio(took, base), peak)
	again, _ := runBatch(dir, 0)
	row("again", "%s to find nothing new", ms(again))
	output(exec.Command("touch", dir+"/work/job/inbox/leads.csv"))
	again, _ = runBatch(dir, 0)
	row("touched", "%s to read them all and find nothing new", ms(again))
}
