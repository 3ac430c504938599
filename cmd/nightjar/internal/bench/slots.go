package main

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "github.com/mattn/go-sqlite3" // to fill a ledger
)

// stamp is the one line of every job: it notes when it started.
func stamp(dir string) string { return "date +%s%N >> " + filepath.Join(dir, "stamps") }

// stamps waits for n starts, and returns them in order.
func stamps(dir string, n int) (times []time.Time) {
	var words []string
	until(fmt.Sprint(n, " jobs have started in ", dir), 250*time.Millisecond, func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "stamps"))
		words = strings.Fields(string(text))
		return len(words) >= n
	})
	for _, word := range words {
		times = append(times, time.Unix(0, must(strconv.ParseInt(word, 10, 64))))
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[:n]
}

func xargsBurst(n int, env ...string) time.Duration {
	dir := newDir()
	cmd := exec.Command("xargs", "-P2", "-n1", "-d", `\n`, "/bin/sh", "-c")
	cmd.Stdin = strings.NewReader(strings.Repeat(stamp(dir)+"\n", n))
	cmd.Env = append(environment(dir), env...)
	began := time.Now()
	output(cmd)
	return stamps(dir, n)[n-1].Sub(began)
}

func (c contender) burst(n int, env ...string) time.Duration {
	dir := newDir()
	slot := time.Now().UTC().Truncate(time.Second).Add(time.Duration(size(4, 3)) * time.Second)
	cmd := c.command(dir, c.prepare(dir, n, fmt.Sprintf("%d %d %d * * *", slot.Second(), slot.Minute(), slot.Hour()), stamp(dir))...)
	cmd.Env = append(cmd.Env, env...)
	defer serve(cmd)()
	return stamps(dir, n)[n-1].Sub(slot)
}

// burst is the time until the last of many jobs that are due together has started.
// On shared cores one round can take twice as long as the next, so there are many.
func burst() { bursts(contenders(), 31) }

func bursts(all []contender, rounds int, env ...string) {
	n := size(1000, 20)
	var baselines []time.Duration
	took := map[string][]time.Duration{}
	for round := range size(rounds, 1) {
		baselines = append(baselines, xargsBurst(n, env...))
		for i := range all {
			c := all[(round+i)%len(all)] // so that none always comes first
			took[c.name] = append(took[c.name], c.burst(n, env...))
		}
	}

	row("xargs -P2", "%s until the last of %d starts", ms(median(baselines)), n)
	for _, c := range all {
		row(c.name, "%s, %.2fx", ms(median(took[c.name])), ratio(median(took[c.name]), median(baselines)))
	}
}

// slowDisk makes each of SQLite's flushes take 10 ms more, through the C library.
func slowDisk() string {
	write(scratch, "slow.c", `#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>
int fsync(int fd) { usleep(10000); return syscall(SYS_fsync, fd); }
int fdatasync(int fd) { usleep(10000); return syscall(SYS_fdatasync, fd); }
`)
	library := filepath.Join(scratch, "slow.so")
	output(exec.Command("cc", "-shared", "-fPIC", "-o", library, filepath.Join(scratch, "slow.c")))
	return "LD_PRELOAD=" + library
}

// slowFlush is the burst and the batch's rate on a disk that takes 10 ms to flush.
func slowFlush() {
	env := slowDisk()
	bursts([]contender{nightjar()}, 9, env)
	batchRate(env)
}

// medianLateness is how long after a whole second the times typically are.
func medianLateness(times []time.Time) time.Duration {
	var all []time.Duration
	for _, at := range times {
		all = append(all, at.Sub(at.Truncate(time.Second)))
	}
	return median(all)
}

func (c contender) lateness(dir string) time.Duration {
	defer serve(c.command(dir, c.prepare(dir, 1, "* * * * * *", stamp(dir))...))()
	return medianLateness(stamps(dir, size(21, 2)))
}

// lateness is how long after its second one job's command reads the clock.
func lateness() {
	dir := newDir()
	n := size(11, 1)
	for range n {
		cmd := exec.Command("/bin/sh", "-c", stamp(dir))
		cmd.Env = environment(dir)
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		check(cmd.Run())
	}
	row("sleep, exec", "%s", ms(medianLateness(stamps(dir, n))))
	for _, c := range contenders() {
		row(c.name, "%s", ms(c.lateness(newDir())))
	}
}

// history is the lateness of a job whose ledger holds a million of its runs.
func history() {
	c := nightjar()
	dir := newDir()
	n := size(1_000_000, 1000)
	c.prepare(dir, 1, "* * * * * *", "true")
	output(c.command(dir, "run", "job0"))
	db := must(sql.Open("sqlite3", filepath.Join(dir, "state.db")))
	must(db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
		INSERT INTO runs (id, job, cause, status, slot, scheduled_at, started_at, ended_at)
		SELECT lower(hex(randomblob(8))), 'job0', 'schedule', 'ok', at, at, at, at + 1000 FROM (SELECT (?2 - ?1 + i) * 1000000 AS at FROM n)`, n, time.Now().Unix()-10))
	check(db.Close())
	row("empty ledger", "%s late", ms(c.lateness(newDir())))
	row(fmt.Sprint(n, " runs"), "%s late", ms(c.lateness(dir)))
}
