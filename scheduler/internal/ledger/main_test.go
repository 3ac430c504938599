package ledger

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// server is the package's own PostgreSQL, started by the first test that needs it.
var server struct {
	once sync.Once
	cmd  *exec.Cmd
	life io.Closer
	url  string
	err  error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if server.url != "" {
		_ = server.life.Close()
		_ = server.cmd.Wait()
	}
	os.Exit(status)
}

func startServer() {
	server.cmd = exec.Command("bash", "testdata/postgres.sh", "-F")
	server.cmd.Stderr = os.Stderr
	server.life, _ = server.cmd.StdinPipe() // Start reports it
	out, _ := server.cmd.StdoutPipe()
	if server.err = server.cmd.Start(); server.err != nil {
		return
	}
	if lines := bufio.NewScanner(out); lines.Scan() {
		server.url = lines.Text()
	} else {
		server.err = fmt.Errorf("cannot start PostgreSQL: %w", server.cmd.Wait())
	}
}

// newDatabase returns the URL of an empty database.
func newDatabase(t *testing.T, options ...string) string {
	t.Helper()
	if server.once.Do(startServer); server.cmd.ProcessState.ExitCode() == 3 && os.Getenv("CI") == "" {
		t.Skip("needs PostgreSQL")
	}
	check(t, server.err)
	name := "test_" + NewID()
	execute(t, server.url, "CREATE DATABASE "+name+" "+strings.Join(options, " "))
	return strings.Replace(server.url, "/postgres?", "/"+name+"?", 1)
}

func execute(t *testing.T, url, statement string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	check(t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	check(t, err)
}

// onBoth runs a test on a new ledger in each database.
func onBoth(t *testing.T, test func(*testing.T, Config)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, Config{Home: t.TempDir()}) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, Config{Home: t.TempDir(), URL: newDatabase(t)}) })
}

// owner stands for one process.
type owner struct {
	*Ledger
	t     *testing.T
	woken chan struct{}
}

func join(t *testing.T, cfg Config) *owner {
	t.Helper()
	l, err := Open(cfg)
	check(t, err)
	t.Cleanup(l.Close)
	o := &owner{l, t, make(chan struct{}, 1)}
	check(t, l.Join(false, func() {
		select {
		case o.woken <- struct{}{}:
		default:
		}
	}))
	return o
}

func (o *owner) awaitWake() {
	o.t.Helper()
	select {
	case <-o.woken:
	case <-time.After(time.Minute):
		o.t.Fatal("nobody woke it")
	}
}

// write may be called from any goroutine.
func (o *owner) write(change func(*Tx)) {
	o.t.Helper()
	if err := o.CommitRetrying(func(tx *Tx) error { change(tx); return nil }); err != nil {
		o.t.Error(err)
	}
}

// in returns what a transaction found.
func in[T any](o *owner, change func(*Tx) T) (value T) {
	o.t.Helper()
	o.write(func(tx *Tx) { value = change(tx) })
	return value
}

func read[T any](o *owner, get func(*Reader) T) T {
	o.t.Helper()
	value, err := Read(o.Ledger, get)
	check(o.t, err)
	return value
}

func (o *owner) run(id string) Run {
	return read(o, func(r *Reader) Run { run, _ := r.Run(id); return run })
}

func (o *owner) item(key string) Item {
	return read(o, func(r *Reader) Item { it, _ := r.Item("job", key); return it })
}

func (o *owner) start() Run {
	return in(o, func(tx *Tx) Run {
		run, _ := tx.AddRun(NewRun{Job: "job", Trigger: "manual", Status: jobs.Running, Own: true})
		return run
	})
}

// batch starts a run that is at its items, which have the keys 0, 1, 2 and so on.
func (o *owner) batch(items, lanes int) Run {
	run := o.start()
	return in(o, func(tx *Tx) Run {
		for i := range items {
			tx.AddItem(item(fmt.Sprint(i)))
		}
		opened, _ := tx.OpenBatch(run, Batch{Lanes: lanes, Room: 1000}, items, 0)
		return opened
	})
}

func (o *owner) next(run Run) Claim { return in(o, func(tx *Tx) Claim { return tx.NextItem(run.ID) }) }

func draft(id string, status jobs.DraftStatus) jobs.Draft {
	return jobs.Draft{ID: id, Kind: jobs.KindMessage, Job: "job", Channel: "crm", Status: status, CreatedAt: time.Now(), ExpiresAt: time.Now().Add(time.Hour)}
}

func store(tx *Tx, d jobs.Draft) {
	tx.AddDraft(Draft{Draft: d})
	tx.UpdateDraft(Draft{Draft: d})
	tx.AddDraftEvent(Draft{Draft: d}, jobs.DraftEvent{At: d.CreatedAt, Action: "create"})
}

func item(key string) Item { return Item{Item: jobs.Item{Job: "job", Key: key, Source: "a.csv"}} }

// race runs f at once for each of four owners.
func race(t *testing.T, cfg Config, f func(*owner)) {
	var all sync.WaitGroup
	for _, o := range []*owner{join(t, cfg), join(t, cfg), join(t, cfg), join(t, cfg)} {
		all.Go(func() { f(o) })
	}
	all.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func refuses(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v; want an error with %q", err, why)
	}
}
