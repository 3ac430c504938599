package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	everyMinute = "* * * * *"
	leadTask    = "Score each lead from 0 to 100."
	// bytesPerToken is the usual estimate for English and JSON. Each model has its own tokenizer.
	bytesPerToken = 4
)

// agent is a program that runs a prompt on a schedule.
type agent struct {
	name string
	// start starts its daemon in an empty home, with one job that is due every minute.
	start func(dir, modelURL, prompt string) (pid int, stop func())
}

// agents compares the memory and the requests of one cron job with those of other agents.
func agents() {
	all := []agent{{"nightjar", startNightjar}}
	if *hermes != "" {
		all = append(all, agent{"hermes", startHermes})
	}
	if *openclaw != "" {
		all = append(all, agent{"openclaw", startOpenClaw})
	}
	if len(all) > 1 {
		check(onlyLoopback())
	}

	const leads = 100
	row("nightjar", "%d tokens for %d leads as a batch, in a conversation each", batchBytes(leads)/bytesPerToken, leads)
	if *small {
		return // the rest waits for whole minutes
	}
	for _, a := range all {
		one := a.firstRequest(leadTask+"\n"+leadsCSV(1), func(pid int) {
			time.Sleep(30 * time.Second)
			resident, private := treeMemory(pid)
			row(a.name, "%.1f MiB resident, %.1f MiB private, 30 s after its job's first request", resident, private)
		})
		row(a.name, "%d bytes in the first request for one lead, so %d tokens for %d such runs", one, leads*one/bytesPerToken, leads)

		together := a.firstRequest(leadTask+"\n"+leadsCSV(leads), func(int) {})
		row(a.name, "%d tokens for %d leads in one prompt", together/bytesPerToken, leads)
	}
}

// onlyLoopback refuses a network on which a peer could reach another host. Their
// settings switch off what we know of, but not every look-up has a switch.
func onlyLoopback() error {
	for _, each := range must(net.Interfaces()) {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			return errors.New("the interface " + each.Name + " is up; run the other agents in a network namespace of their own, as docs/performance.md shows")
		}
	}
	return nil
}

// batchBytes is the size of all the requests of a batch.
func batchBytes(leads int) int64 {
	var total atomic.Int64
	server := model(func(request []byte) string {
		total.Add(int64(len(request)))
		return toolCall(0, "submit_result", `{"score":5}`)
	})
	defer server.Close()

	runBatch(batchHome(server.URL, leads, 4), leads)
	return total.Load()
}

// firstRequest returns the size of the first request that has the job's prompt. It calls
// then before it stops the daemon.
func (a agent) firstRequest(prompt string, then func(pid int)) int64 {
	var first atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			http.NotFound(w, r)
			return
		}
		request, _ := io.ReadAll(r.Body)
		if bytes.Contains(request, []byte(leadTask)) && bytes.Contains(request, []byte(`"tools"`)) {
			first.CompareAndSwap(0, int64(len(request)))
		}
		answerDone(w, request)
	}))
	defer server.Close()

	pid, stop := a.start(newDir(), server.URL+"/v1", prompt)
	defer stop()
	until(a.name+" has asked the model", 100*time.Millisecond, func() bool { return first.Load() > 0 })
	then(pid)
	return first.Load()
}

// answerDone ends a conversation, as a stream if the request asks for one.
func answerDone(w http.ResponseWriter, request []byte) {
	const reply = `{"id":"r","model":"m","choices":[{"index":0,"finish_reason":"stop",%q:{"role":"assistant","content":"All score 5."}}],` +
		`"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}`

	var asked struct{ Stream bool }
	_ = json.Unmarshal(request, &asked) // any other request gets a whole reply
	if asked.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: "+reply+"\n\ndata: [DONE]\n\n", "delta")
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, reply, "message")
}

// treeMemory sums the memory of a process and its descendants.
func treeMemory(pid int) (resident, private float64) {
	resident, private = memory(pid)
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		text, _ := os.ReadFile(file) // the thread may have ended
		for word := range strings.FieldsSeq(string(text)) {
			childResident, childPrivate := treeMemory(must(strconv.Atoi(word)))
			resident += childResident
			private += childPrivate
		}
	}
	return resident, private
}

func startNightjar(dir, modelURL, prompt string) (pid int, stop func()) {
	write(dir, "config.yaml", fmt.Sprintf("model: {default: m, base_url: %q}\n", modelURL))
	write(dir, "jobs/leads.yaml", fmt.Sprintf("schedule: %q\nprompt: %q\n", everyMinute, prompt))

	daemon := nightjar().command(dir, "daemon")
	stop = serve(daemon)
	return daemon.Process.Pid, stop
}

func startHermes(dir, modelURL, prompt string) (pid int, stop func()) {
	write(dir, ".hermes/config.yaml", fmt.Sprintf(`model: {provider: custom, default: m, base_url: %q, api_key: none, context_length: 200000}
model_catalog: {enabled: false}
security: {tirith_enabled: false, allow_lazy_installs: false} # both download programs
`, modelURL))
	write(dir, ".hermes/models_dev_cache.json", `{"none": {}}`) // a fresh cache keeps it from fetching a list of models

	c := contender{binary: *hermes}
	output(c.command(dir, "cron", "create", "--deliver", "local", everyMinute, prompt))
	daemon := c.command(dir, "gateway", "run")
	stop = serve(daemon)
	return daemon.Process.Pid, stop
}

func startOpenClaw(dir, modelURL, prompt string) (pid int, stop func()) {
	port := freePort()
	provider := object{"baseUrl": modelURL, "apiKey": "none", "api": "openai-completions",
		"models": []object{{"id": "m", "name": "m", "contextWindow": 200_000, "maxTokens": 8192}}}
	write(dir, ".openclaw/openclaw.json", string(must(json.Marshal(object{
		"gateway":   object{"mode": "local", "bind": "loopback", "port": port, "auth": object{"mode": "token", "token": token}},
		"models":    object{"providers": object{"bench": provider}, "catalogRefresh": object{"enabled": false}},
		"agents":    object{"defaults": object{"model": object{"primary": "bench/m"}, "heartbeat": object{"every": "0m"}}},
		"update":    object{"checkOnStart": false},
		"telemetry": object{"enabled": false},
	}))))

	command := func(args ...string) *exec.Cmd {
		cmd := contender{binary: *openclaw}.command(dir, args...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"), "TMPDIR="+dir, // our PATH has its Node.js
			"DO_NOT_TRACK=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_DISABLE_BONJOUR=1")
		return cmd
	}
	daemon := command("gateway", "run")
	stop = serve(daemon)

	// Jobs are added through the gateway. If that fails, nobody else would stop it.
	added := false
	defer func() {
		if !added {
			stop()
		}
	}()
	until("OpenClaw's gateway is ready", time.Second, func() bool { return getPage(fmt.Sprint("127.0.0.1:", port), "/readyz") == nil })
	output(command("cron", "add", everyMinute, prompt, "--name", "leads", "--session", "isolated", "--no-deliver"))
	added = true
	return daemon.Process.Pid, stop
}
