package scheduler_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/settings"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// A program that embeds Nightjar: it serves a home's schedules, and runs a job on demand.
func Example() {
	home, err := os.MkdirTemp("", "nightjar")
	check(err)
	defer os.RemoveAll(home)
	check(os.Mkdir(filepath.Join(home, "jobs"), 0o755))
	check(os.WriteFile(filepath.Join(home, "jobs", "hello.yaml"), []byte("{schedule: daily at 2:30am, script: echo hello, no_agent: true}"), 0o644))

	cfg := scheduler.DefaultConfig(home)
	cfg.MaxParallel = 4
	s, err := scheduler.Open(cfg)
	check(err)
	defer s.Close()

	ctx, stop := context.WithCancel(context.Background())
	ready, served := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(served)
		check(s.Serve(ctx, scheduler.ServeOptions{Ready: func() { close(ready) }}))
	}()
	<-ready

	run, err := s.Runs().Run(ctx, "hello", scheduler.RunOptions{})
	check(err)
	fmt.Println(run.Status, run.Output)

	stop()
	<-served
	// Output: ok hello
}

// Open reads no settings file. To work by a home's config.yaml and .env as the nightjar
// command does, get the Config from package cmd/nightjar/settings.
func ExampleOpen() {
	home, err := os.MkdirTemp("", "nightjar")
	check(err)
	defer os.RemoveAll(home)
	check(os.WriteFile(filepath.Join(home, "config.yaml"), []byte(`approvals: {deny: ["git log*"]}`), 0o644))
	check(os.WriteFile(filepath.Join(home, ".env"), []byte("NIGHTJAR_TIMEZONE=Asia/Tokyo"), 0o600))

	cfg, warnings, err := settings.Load(home)
	check(err)
	for _, warning := range warnings {
		log.Print(warning)
	}
	s, err := scheduler.Open(cfg)
	check(err)
	defer s.Close()

	gate, err := s.Jobs().Gate("")
	check(err)
	fmt.Println("zone:", s.Config().Zone)
	fmt.Println("git status allowed:", gate.CheckCommand(context.Background(), "git status").Allow)
	fmt.Println("git log allowed:", gate.CheckCommand(context.Background(), "git log").Allow)
	// Output:
	// zone: Asia/Tokyo
	// git status allowed: true
	// git log allowed: false
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
