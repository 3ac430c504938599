// Bench measures a built nightjar with default settings. Each figure stands beside
// a baseline and any peers, measured in the same run. It needs Linux. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	binary      = flag.String("nightjar", "", "the binary to measure; else this module's is built")
	earlier     = flag.String("earlier", "", "an earlier Nightjar to compare")
	supercronic = flag.String("supercronic", "", "a supercronic binary to compare")
	picoclaw    = flag.String("picoclaw", "", "a picoclaw binary to compare")
	hermes      = flag.String("hermes", "", "Hermes Agent's command, to compare")
	openclaw    = flag.String("openclaw", "", "OpenClaw's command, to compare")
	small       = flag.Bool("small", false, "run each measurement once, small, to see that it works")
	only        = flag.String("only", "", "measurements to run, with commas; else all")
	scratch     string
)

type measurement struct {
	name string
	run  func()
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	scratch = must(os.MkdirTemp("", "nightjar-bench-"))
	defer os.RemoveAll(scratch)
	if *binary == "" {
		*binary = filepath.Join(scratch, "built")
		output(exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", *binary, "github.com/nightjar-cron/nightjar/cmd/nightjar"))
	}

	for name, path := range map[string]*string{"nightjar": binary, "earlier": earlier, "supercronic": supercronic, "picoclaw": picoclaw} {
		if *path != "" {
			*path = install(*path, name)
		}
	}
	for _, m := range []measurement{
		{"burst", burst}, {"flush", slowFlush}, {"lateness", lateness}, {"idle", idle}, {"start", start}, {"calls", calls},
		{"rate", rate}, {"rows", rows}, {"load", load}, {"history", history}, {"pages", pages}, {"year", year}, {"tenfold", tenfold}, {"gate", gate},
		{"agents", agents},
	} {
		if *only == "" || slices.Contains(strings.Split(*only, ","), m.name) {
			fmt.Printf("\n%s\n", m.name)
			m.run()
		}
	}
}

// install copies a binary, since one that was just linked shows more memory than it uses.
func install(path, name string) string {
	installed := filepath.Join(scratch, name)
	output(exec.Command("cp", path, installed))
	return installed
}

// size is a measurement's full size, or its reduced one under -small.
func size(full, reduced int) int {
	if *small {
		return reduced
	}
	return full
}

func row(who, format string, args ...any) {
	fmt.Printf("  %-15s"+format+"\n", append([]any{who}, args...)...)
}

func check(err error) {
	if err != nil {
		log.Panic(err) // not Fatal, so that daemons are stopped and the scratch folder goes
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		log.Panicf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

func write(dir, name, text string) {
	path := filepath.Join(dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
}

func newDir() string { return must(os.MkdirTemp(scratch, "")) }

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
