package process

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func sh(line string) Command { return Command{Argv: []string{"/bin/sh", "-c", line}} }

func mustRun(t testing.TB, c Command) Result {
	t.Helper()
	res, err := Run(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestRunGivesStreamsAndStatus(t *testing.T) {
	dir := RealPath(t.TempDir())
	c := sh(`cat; pwd; echo "$A$HOME" >&2; exit 3`)
	c.Dir, c.Stdin, c.Env = dir, []byte("in\n"), []string{"A=1", "A=2"}
	res := mustRun(t, c)
	equal(t, "stdout", string(res.Stdout), "in\n"+dir+"\n")
	equal(t, "stderr", string(res.Stderr), "2\n")
	equal(t, "exit code", res.ExitCode, 3)
	equal(t, "timed out", res.TimedOut, false)
	equal(t, "truncated", res.Truncated, false)

	c = sh("echo a; echo b >&2; echo c; kill -TERM $$")
	c.MergeStderr = true
	if res := mustRun(t, c); string(res.Stdout) != "a\nb\nc\n" || res.ExitCode != 143 {
		t.Errorf("merged: got %+v", res)
	}
}

func TestLargeInputReadOrIgnored(t *testing.T) {
	c := sh("cat")
	c.Stdin, c.MaxOutput = bytes.Repeat([]byte("0123456789"), 400_000), 8<<20
	if res := mustRun(t, c); !bytes.Equal(res.Stdout, c.Stdin) {
		t.Errorf("got %d bytes back of %d", len(res.Stdout), len(c.Stdin))
	}
	c.Argv[2] = "echo ignored"
	if res := mustRun(t, c); string(res.Stdout) != "ignored\n" {
		t.Errorf("got %+v", res)
	}
}

func TestCappedOutputKeepsBothEnds(t *testing.T) {
	c := sh("echo first; seq 200000; echo last")
	c.MaxOutput = 1000
	res := mustRun(t, c)
	out := string(res.Stdout)
	equal(t, "truncated", res.Truncated, true)
	equal(t, "length", len(out), 1000)
	equal(t, "the start is kept", strings.HasPrefix(out, "first\n"), true)
	equal(t, "the end is kept", strings.HasSuffix(out, "200000\nlast\n"), true)
	equal(t, "the cut is marked", strings.Contains(out, "cut"), true)
}

func TestFailedSpawn(t *testing.T) {
	for _, tc := range []struct {
		c    Command
		want error
		text string
	}{
		{Command{Argv: []string{"no-such-program"}}, exec.ErrNotFound, "no-such-program"},
		{Command{Argv: []string{"/no/such/program"}}, fs.ErrNotExist, "/no/such/program"},
		{Command{Argv: []string{"true"}, Dir: "/no/such/folder"}, fs.ErrNotExist, "/no/such/folder"},
	} {
		_, runErr := Run(t.Context(), tc.c)
		_, startErr := Start(tc.c)
		for _, err := range []error{runErr, startErr} {
			if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.text) {
				t.Errorf("%v: got %v", tc.c.Argv, err)
			}
		}
	}
	if _, err := Run(t.Context(), Command{}); err == nil {
		t.Error("an empty command ran")
	}
}

func TestProgramIsFoundInTheCommandsOwnPath(t *testing.T) {
	dir := t.TempDir()
	mustRun(t, sh(`cd "`+dir+`"; printf '#!/bin/sh\necho mine' > tool; chmod +x tool`))
	if res := mustRun(t, Command{Argv: []string{"tool"}, Env: []string{"PATH=" + dir}}); string(res.Stdout) != "mine\n" {
		t.Errorf("got %+v", res)
	}
}

func TestCancelReturnsOutputSoFar(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var res Result
	done := make(chan error)
	go func() {
		var err error
		res, err = Run(ctx, sh(`echo begun; : > "`+ready+`"; sleep 600`))
		done <- err
	}()
	eventually(t, "it runs", func() bool { _, err := os.Stat(ready); return err == nil })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || string(res.Stdout) != "begun\n" || res.TimedOut {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestTimeoutStopsAFlood(t *testing.T) {
	c := sh("yes")
	c.Timeout, c.MaxOutput = 100*time.Millisecond, 100
	if res := mustRun(t, c); !res.TimedOut || res.ExitCode == 0 || len(res.Stdout) > 100 {
		t.Errorf("got %+v", res)
	}
}

func TestKeeperIsReusedAndLetGo(t *testing.T) {
	first, second := mustRun(t, sh("echo $PPID")), mustRun(t, sh("echo $PPID"))
	if !bytes.Equal(first.Stdout, second.Stdout) {
		t.Errorf("keepers %s and %s", first.Stdout, second.Stdout)
	}
	parked := func() int { idle.Lock(); defer idle.Unlock(); return len(idle.links) }
	eventually(t, "no keeper is left", func() bool { return parked() == 0 })
	Warm(1)
	if Warm(1); parked() != 1 {
		t.Errorf("%d keepers after Warm", parked())
	}
}

func TestChildTalksOverPipes(t *testing.T) {
	child, err := Start(sh(`read line; echo "got $line"; echo note >&2; exit 4`))
	if err != nil {
		t.Fatal(err)
	}
	defer child.Stdout.Close()
	defer child.Stderr.Close()
	if _, err := io.WriteString(child.Stdin, "ping\n"); err != nil {
		t.Fatal(err)
	}
	err = child.Wait()
	out, _ := bufio.NewReader(child.Stdout).ReadString('\n')
	note, _ := io.ReadAll(child.Stderr)
	if err == nil || err.Error() != "exit status 4" || out != "got ping\n" || string(note) != "note\n" {
		t.Errorf("got %v, %q, %q", err, out, note)
	}
	child.Kill()
}

func TestBareEnvHoldsNoSecret(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "synthetic")
	t.Setenv("LANG", "C.UTF-8")
	env := BareEnv()
	if !slices.Contains(env, "LANG=C.UTF-8") || strings.Contains(strings.Join(env, " "), "synthetic") {
		t.Errorf("got %v", env)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
