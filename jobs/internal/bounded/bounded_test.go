package bounded

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func init() { Serve(misbehave) }

func misbehave(args []string, file *os.File, reply func(...string) error) error {
	switch args[0] {
	case "pid":
		return reply(strconv.Itoa(os.Getpid()))
	case "echo":
		content, err := io.ReadAll(file)
		return errors.Join(err, reply(args[1], "", string(content)))
	case "grow":
		var held [][]byte
		for len(held) < 2*MaxMemory>>20 {
			held = append(held, []byte(strings.Repeat("x", 1<<20)))
		}
		return reply(strconv.Itoa(len(held)))
	case "allocate once":
		return reply(strings.Repeat("x", 2*MaxMemory)[:1])
	case "spin":
		for {
			os.Getpid()
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "shout":
		return reply(strings.Repeat("x", MaxReply+1))
	case "chatter":
		for reply(strings.Repeat("x", 1000)) == nil {
		}
	case "panic":
		panic("out of range")
	}
	return errors.New("no such trick")
}

func ignore([]string) error { return nil }

func childPID(t *testing.T) (pid int) {
	t.Helper()
	err := Run(t.Context(), Request{Args: []string{"pid"}, CPU: time.Minute}, func(reply []string) (err error) {
		pid, err = strconv.Atoi(reply[0])
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return pid
}

func TestArgumentsAndTheFileArriveAsTheyAre(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	long := strings.Repeat("\xff\x00", 3*bufferSize)
	var got []string
	err = Run(t.Context(), Request{Args: []string{"echo", long}, File: file, CPU: time.Minute}, func(reply []string) error {
		got = reply
		return nil
	})
	if err != nil || !slices.Equal(got, []string{long, "", "content"}) {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestEachBoundHolds(t *testing.T) {
	for _, c := range []struct {
		trick string
		cpu   time.Duration
		want  error
	}{
		{"grow", time.Minute, ErrMemory},
		{"allocate once", time.Minute, ErrMemory},
		{"spin", time.Second, ErrTime},
		{"sleep", 10 * time.Millisecond, ErrTime},
		{"shout", time.Minute, ErrReply},
	} {
		t.Run(c.trick, func(t *testing.T) {
			err := Run(t.Context(), Request{Args: []string{c.trick}, CPU: c.cpu}, ignore)
			if !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if childPID(t) == 0 {
				t.Error("the next request failed")
			}
		})
	}
}

func TestAPanicIsAnError(t *testing.T) {
	err := Run(t.Context(), Request{Args: []string{"panic"}, CPU: time.Minute}, ignore)
	if err == nil || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("got %v", err)
	}
}

func TestTheCallerCanStopATask(t *testing.T) {
	enough := errors.New("enough")
	err := Run(t.Context(), Request{Args: []string{"chatter"}, CPU: time.Minute}, func([]string) error { return enough })
	if !errors.Is(err, enough) {
		t.Errorf("after an error from receive: %v", err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err = Run(ctx, Request{Args: []string{"sleep"}, CPU: time.Minute}, ignore)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the context ended: %v", err)
	}
}

func TestManyRequestsShareFewChildren(t *testing.T) {
	pids := make([]int, 200)
	var all sync.WaitGroup
	for i := range pids {
		all.Go(func() { pids[i] = childPID(t) })
	}
	all.Wait()

	slices.Sort(pids)
	if distinct := slices.Compact(pids); len(distinct) > MaxChildren {
		t.Errorf("%d children were started", len(distinct))
	}
}

func TestAnIdleChildEnds(t *testing.T) {
	pid := childPID(t)
	children.mu.Lock()
	idle := children.idle[len(children.idle)-1]
	children.mu.Unlock()

	_, _ = idle.wait() // returns when the pool has ended it
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the child is still there: %v", err)
	}
}

func TestAChildThatDiedWhileIdleIsReplaced(t *testing.T) {
	first := childPID(t)
	children.mu.Lock()
	idle := children.idle[len(children.idle)-1]
	children.mu.Unlock()
	idle.kill()
	_, _ = idle.wait()

	if childPID(t) == first {
		t.Error("the dead child answered")
	}
}
