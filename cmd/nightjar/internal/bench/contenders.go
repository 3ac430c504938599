package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// contender is a scheduler under measurement.
type contender struct {
	name, binary string
	version      []string
	// prepare writes n jobs with one schedule of six fields, and returns the daemon's arguments.
	prepare func(dir string, n int, schedule, command string) []string
}

func nightjar() contender {
	return contender{"nightjar", *binary, []string{"version"}, func(dir string, n int, schedule, command string) []string {
		for i := range n {
			write(dir, fmt.Sprintf("jobs/job%d.yaml", i), fmt.Sprintf("schedule: %q\nscript: %q\nno_agent: true\n", schedule, command))
		}
		return []string{"daemon"}
	}}
}

func contenders() []contender {
	all := []contender{nightjar()}
	if *earlier != "" {
		old := nightjar()
		old.name = "earlier"
		old.binary = *earlier
		all = append(all, old)
	}
	if *supercronic != "" {
		all = append(all, contender{"supercronic", *supercronic, []string{"-version"}, func(dir string, n int, schedule, command string) []string {
			write(dir, "crontab", strings.Repeat(schedule+" * "+command+"\n", n))
			return []string{"-no-reap", filepath.Join(dir, "crontab")}
		}})
	}
	if *picoclaw != "" {
		all = append(all, picoclawContender())
	}
	return all
}

type object = map[string]any

func picoclawContender() contender {
	return contender{"picoclaw", *picoclaw, []string{"version"}, func(dir string, n int, schedule, command string) []string {
		jobs := make([]object, n)
		for i := range jobs {
			jobs[i] = object{"id": fmt.Sprint(i), "name": fmt.Sprint(i), "enabled": true,
				"schedule": object{"kind": "cron", "expr": schedule}, "payload": object{"kind": "agent_turn", "command": command}}
		}
		write(dir, "workspace/cron/jobs.json", string(must(json.Marshal(object{"version": 1, "jobs": jobs}))))
		configurePicoclaw(dir, "http://127.0.0.1:"+fmt.Sprint(freePort())) // it asks no model for a command
		return []string{"gateway"}
	}}
}

func configurePicoclaw(dir, modelURL string) {
	write(dir, "config.json", string(must(json.Marshal(object{
		"version":    3,
		"agents":     object{"defaults": object{"workspace": filepath.Join(dir, "workspace"), "restrict_to_workspace": false, "model_name": "m", "max_tool_iterations": 50}},
		"model_list": []object{{"model_name": "m", "model": "openai/m", "api_keys": []string{"none"}, "api_base": modelURL}},
		"heartbeat":  object{"enabled": false},
		"gateway":    object{"host": "127.0.0.1", "port": freePort()},
	}))))
}

func freePort() int {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func (c contender) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.binary, args...)
	cmd.Dir = dir
	cmd.Env = environment(dir)
	return cmd
}

// environment is the same for contenders and baselines, since it changes what a shell's start costs.
func environment(dir string) []string {
	return []string{"PATH=/usr/local/bin:/usr/bin:/bin", "TZ=UTC", "HOME=" + dir, "NIGHTJAR_HOME=" + dir, "PICOCLAW_HOME=" + dir}
}

// serve starts a daemon whose output goes to a file, as it would to a journal.
func serve(cmd *exec.Cmd) (stop func()) {
	log := must(os.Create(filepath.Join(cmd.Dir, "output")))
	cmd.Stdout = log
	cmd.Stderr = log
	check(cmd.Start())
	return func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait() // peers differ in how they end
		log.Close()
	}
}

// until polls, seldom enough to take no time from what is measured.
func until(what string, every time.Duration, holds func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(every) {
		if time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting until %s", what))
		}
	}
}
