package pyhost

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

//go:embed host.py
var source string

// The source travels in the environment, which keeps `ps` readable and needs no file.
const bootstrap = `import os; exec(compile(os.environ.pop("NIGHTJAR_HOST"), "<nightjar plugin host>", "exec"))`

const (
	maxLine   = 16<<20 + 1024 // host.py's MAX_LINE, with a margin
	tailBytes = 400
	stopGrace = 6 * time.Second // host.py's GRACE, with a margin
)

// errGone means that a request was not sent, because the process is being replaced.
var errGone = errors.New("the plugin's process is gone")

// proc is one Python process.
type proc struct {
	child  *process.Child
	lines  chan []byte   // to its stdin; a process that has hung reads none
	done   chan struct{} // closed when it and our goroutines have ended
	status string        // set before done closes

	mu      sync.Mutex
	nextID  int64
	waiting map[int64]chan Reply
	stuck   map[int64]bool // calls given up on, and still running
	checked chan struct{}  // closes when the check after a late call is over
	retired bool           // it takes no more calls
	shared  bool           // it ended with several calls waiting
	tail    []byte         // the end of its stderr
}

func startProc(cfg Config) (*proc, error) {
	child, err := process.Start(process.Command{
		Argv: []string{cfg.Python, "-B", "-X", "utf8", "-c", bootstrap},
		Dir:  cfg.Dir, Env: slices.Concat(cfg.Env, []string{"NIGHTJAR_HOST=" + source}),
	})

	if err != nil {
		return nil, err
	}
	p := &proc{
		child:   child,
		lines:   make(chan []byte),
		done:    make(chan struct{}),
		waiting: map[int64]chan Reply{},
		stuck:   map[int64]bool{},
	}

	ended := make(chan struct{})
	var pipes sync.WaitGroup
	pipes.Go(func() { p.write(ended) })
	pipes.Go(func() { p.read(cfg.Log) })
	pipes.Go(func() { p.keepStderrTail() })
	go p.wait(ended, &pipes)
	return p, nil
}

// wait closes ended when the process has exited, and p.done when its pipes are read to their end.
func (p *proc) wait(ended chan<- struct{}, pipes *sync.WaitGroup) {
	p.status = "exit status 0"
	if err := p.child.Wait(); err != nil {
		p.status = err.Error()
	}

	p.mu.Lock()
	p.retired = true
	p.shared = len(p.waiting)+len(p.stuck) > 1
	p.mu.Unlock()
	close(ended)

	deadline := time.AfterFunc(time.Second, p.closePipes) // in case a fork still holds them
	pipes.Wait()
	deadline.Stop()
	p.closePipes()
	close(p.done)
}

func (p *proc) closePipes() {
	_ = p.child.Stdin.Close()
	_ = p.child.Stdout.Close()
	_ = p.child.Stderr.Close()
}

func (p *proc) write(ended <-chan struct{}) {
	for {
		select {
		case line := <-p.lines:
			_, _ = p.child.Stdin.Write(line) // a failure shows as the process's end
		case <-ended:
			return
		}
	}
}

func (p *proc) read(log func(string)) {
	lines := bufio.NewScanner(p.child.Stdout)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var r Reply
		if json.Unmarshal(lines.Bytes(), &r) != nil {
			continue // printed before host.py took over, by a sitecustomize or a wrapper
		}
		if r.ID == 0 {
			for _, text := range r.Logs {
				log(text)
			}
			continue
		}

		p.mu.Lock()
		if c, ok := p.waiting[r.ID]; ok {
			c <- r
		}

		delete(p.waiting, r.ID)
		delete(p.stuck, r.ID)
		p.mu.Unlock()
	}

	if lines.Err() != nil {
		p.child.Kill()
	}
}

// keepStderrTail keeps only the end of what the plugin prints, to explain a crash.
func (p *proc) keepStderrTail() {
	buf := make([]byte, 8<<10)
	for {
		n, err := p.child.Stderr.Read(buf)
		p.mu.Lock()
		p.tail = append(p.tail, buf[max(0, n-tailBytes):n]...)
		p.tail = p.tail[max(0, len(p.tail)-tailBytes):]
		p.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (p *proc) usable() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.retired
}

// crash may be called once done has closed.
func (p *proc) crash() *Crash {
	return &Crash{Status: p.status, Stderr: strings.ToValidUTF8(strings.TrimSpace(string(p.tail)), ""), Shared: p.shared}
}

func (p *proc) call(ctx context.Context, limit time.Duration, req Request) (Reply, error) {
	p.mu.Lock()
	checked := p.checked
	p.mu.Unlock()
	if checked != nil {
		<-checked // within pingTimeout
	}

	reply, err := p.exchange(ctx, limit, req)
	if err != nil && (errors.Is(err, ErrLate) || ctx.Err() != nil) {
		p.check()
	}

	p.killIfRetired()
	if err == nil && reply.Raised != nil {
		err = reply.Raised
	}
	return reply, err
}

func (p *proc) exchange(ctx context.Context, limit time.Duration, req Request) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	p.mu.Lock()
	if p.retired {
		p.mu.Unlock()
		return Reply{}, errGone
	}

	p.nextID++
	id := p.nextID
	replies := make(chan Reply, 1)
	p.waiting[id] = replies
	p.mu.Unlock()

	send := p.lines // nil once sent
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if _, open := p.waiting[id]; open && send == nil {
			p.stuck[id] = true
		}
		delete(p.waiting, id)
	}()

	req = maps.Clone(req)
	req["id"] = id
	line, err := json.Marshal(req)
	if err != nil {
		return Reply{}, err
	}

	var late <-chan time.Time
	if limit > 0 {
		late = time.After(limit)
	}

	line = append(line, '\n')
	for {
		select {
		case send <- line:
			send = nil
		case r := <-replies:
			return r, nil
		case <-p.done:
			if len(replies) > 0 {
				return <-replies, nil
			}
			return Reply{}, p.crash()
		case <-late:
			return Reply{}, ErrLate
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

// check follows a call that was given up on. One stuck thread is no reason to lose the
// plugin's state, but a process that no longer answers, or has many, is replaced.
func (p *proc) check() {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.checked != nil && !isClosed(p.checked) {
		return
	}
	checked := make(chan struct{})
	p.checked = checked
	go func() {
		_, err := p.exchange(context.Background(), pingTimeout, Request{"op": "ping"})
		p.mu.Lock()
		p.retired = p.retired || err != nil || len(p.stuck) >= maxStuck
		p.mu.Unlock()
		close(checked)
		p.killIfRetired()
	}()
}

// killIfRetired ends a retired process once nobody waits for it.
func (p *proc) killIfRetired() {
	p.mu.Lock()
	idle := p.retired && len(p.waiting) == 0
	p.mu.Unlock()
	if idle {
		p.child.Kill()
	}
}

func (p *proc) kill() {
	p.child.Kill()
	<-p.done
}

func (p *proc) stop() {
	_ = p.child.Stdin.Close() // host.py's signal to finish
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		p.kill()
	}
}
