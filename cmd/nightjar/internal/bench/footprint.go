package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/approval"
)

// memory returns a process's resident size and the anonymous part of it, in MiB.
func memory(pid int) (resident, private float64) {
	for line := range strings.Lines(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))) {
		_, _ = fmt.Sscanf(line, "VmRSS: %f", &resident)
		_, _ = fmt.Sscanf(line, "RssAnon: %f", &private)
	}
	return resident / 1024, private / 1024
}

// cpu is the time that all of a process's threads have run.
func cpu(pid int) (total time.Duration) {
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var ran time.Duration
		text, _ := os.ReadFile(file) // the thread may have ended
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

// childrenCPU is the time that all the commands which have ended have run.
func childrenCPU() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// farOff is a schedule that will not fire while we measure.
func farOff() string { return fmt.Sprintf("0 0 %d * * *", (time.Now().UTC().Hour()+12)%24) }

// idle watches all contenders over the same minute, each with jobs that are not due.
func idle() {
	all := contenders()
	n := size(1000, 20)
	pids := make([]int, len(all))
	before := make([]time.Duration, len(all))
	for i, c := range all {
		dir := newDir()
		cmd := c.command(dir, c.prepare(dir, n, farOff(), "true")...)
		defer serve(cmd)()
		pids[i] = cmd.Process.Pid
	}

	time.Sleep(time.Duration(size(10, 1)) * time.Second)
	for i, pid := range pids {
		before[i] = cpu(pid)
	}
	watched := time.Duration(size(60, 1)) * time.Second
	time.Sleep(watched)
	for i, c := range all {
		resident, private := memory(pids[i])
		row(c.name, "%.1f MiB resident, %.1f MiB private, %s of CPU in %s, with %d jobs", resident, private, ms(cpu(pids[i])-before[i]), watched, n)
	}
}

// start is how long the command line takes to print its version.
func start() {
	dir := newDir()
	all := append([]contender{{name: "true", binary: must(exec.LookPath("true"))}}, contenders()...)
	took := make([][]time.Duration, len(all))
	for range size(101, 1) {
		for i, c := range all {
			took[i] = append(took[i], timed(func() { check(c.command(dir, c.version...).Run()) }))
		}
	}
	for i, c := range all {
		row(c.name, "%s", ms(median(took[i])))
	}
}

// load is how long a daemon takes to be ready with many jobs, each on its own schedule.
func load() {
	c := nightjar()
	dir := newDir()
	n := size(10_000, 50)
	for i := range n {
		write(dir, fmt.Sprintf("jobs/job%d.yaml", i), fmt.Sprintf("schedule: \"%d %d %d 1 *\"\nprompt: Summarise the inbox of client %d.\n", i%60, i/60%24, 1+i/1440, i))
	}

	write(dir, "config.yaml", "model: {default: m, base_url: \"http://127.0.0.1:9/v1\"}\n")
	row("read the files", "%s", ms(timed(func() {
		for _, file := range must(filepath.Glob(filepath.Join(dir, "jobs", "*"))) {
			must(os.ReadFile(file))
		}
	})))
	began := time.Now()
	defer serve(c.command(dir, "daemon"))()
	until("the daemon is ready", 5*time.Millisecond, func() bool { return isReady(dir, n) })
	row(c.name, "%s until ready, with %d jobs", ms(time.Since(began)), n)
}

// isReady reports whether a home's daemon has said that it runs, with so many jobs.
func isReady(dir string, jobs int) bool {
	return strings.Contains(string(must(os.ReadFile(filepath.Join(dir, "output")))), fmt.Sprint("jobs: ", jobs))
}

// gate times the gate's decision alone, in this process.
func gate() {
	g := approval.New(approval.Policy{Config: approval.DefaultConfig(), Home: "/srv/home", Workdir: "/srv/home/work/job"})
	for _, command := range []string{"ls -la inbox", `grep -c "@" inbox/leads.csv | tee count.txt`, "git log --oneline -5 && jq -r '.[] | .email' leads.json | sort -u > emails.txt", "sudo rm -rf build"} {
		n := size(20_000, 10)
		took := timed(func() {
			for range n {
				g.CheckCommand(context.Background(), command)
			}
		})
		row(fmt.Sprintf("%.1f µs", took.Seconds()*1e6/float64(n)), "%s", command)
	}
}
