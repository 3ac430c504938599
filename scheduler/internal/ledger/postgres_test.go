package ledger

import (
	"bytes"
	"errors"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
)

// relay stands between a ledger and the test's server. It asks pass about each
// piece that the ledger sends.
func relay(t *testing.T, database string, pass func(piece []byte) fate) string {
	address, err := url.Parse(database)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	behind := address.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				server, err := net.Dial("tcp", behind)
				if err != nil {
					return
				}
				defer server.Close()
				var cut atomic.Bool
				go func() {
					for piece := make([]byte, 1<<16); ; {
						n, err := server.Read(piece)
						if err != nil || cut.Load() {
							_ = client.Close()
							return
						}
						_, _ = client.Write(piece[:n])
					}
				}()
				for piece := make([]byte, 1<<16); ; {
					n, err := client.Read(piece)
					if err != nil {
						return
					}
					switch pass(piece[:n]) {
					case dropQuestion:
						return
					case dropAnswer:
						cut.Store(true)
						fallthrough
					case forward:
						_, _ = server.Write(piece[:n])
					}
				}
			}()
		}
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

// fate is what a relay does with a piece.
type fate int32

const (
	forward      fate = iota
	dropQuestion      // and hang up
	dropAnswer        // and hang up
	swallow           // and stay on the line
)

func TestACommitWhoseAnswerIsLostHappensOnce(t *testing.T) {
	t.Parallel()
	var next atomic.Int32
	o := join(t, Config{URL: relay(t, newDatabase(t), func(piece []byte) fate {
		if bytes.HasSuffix(piece, []byte("commit\x00")) {
			return fate(next.Swap(int32(forward)))
		}
		return forward
	})})
	run := o.start()
	for i, f := range []fate{dropAnswer, dropQuestion} {
		next.Store(int32(f))
		o.write(func(tx *Tx) { tx.Denied(run.ID) })
		equal(t, "the relay's fault is still to come", next.Load(), 0)
		equal(t, "the count", o.run(run.ID).Denied, i+1)
	}
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	o := join(t, Config{URL: relay(t, newDatabase(t), func([]byte) fate {
		if silent.Load() {
			return swallow
		}
		return forward
	})})
	if err := o.Commit(func(tx *Tx) error {
		silent.Store(true)
		tx.Pause("job", true)
		return nil
	}); !errors.Is(err, ErrUnavailable) {
		t.Error("a write to a server that says nothing:", err)
	}
	silent.Store(false)
	equal(t, "paused", in(o, func(tx *Tx) bool { return tx.Job("job").Paused }), false)
}

func TestAFrozenWriterLosesTheLock(t *testing.T) {
	t.Parallel()
	cfg := Config{URL: newDatabase(t)}
	frozen, other := join(t, cfg), join(t, cfg)
	if err := frozen.Commit(func(tx *Tx) error {
		tx.Pause("frozen", true)
		other.write(func(tx *Tx) { tx.Pause("other", true) })
		return nil
	}); !errors.Is(err, ErrUnavailable) {
		t.Error("the frozen writer's commit:", err)
	}
	if all := read(frozen, (*Reader).Jobs); len(all) != 1 || !all["other"].Paused {
		t.Error(all)
	}
}

func TestASharedRunPassesOnUnlessItsScriptBegan(t *testing.T) {
	t.Parallel()
	cfg := Config{URL: newDatabase(t)}
	lost, heir := join(t, cfg), join(t, cfg)
	take := func(o *owner, id, stage string) (run Run, taken bool) {
		o.write(func(tx *Tx) { run, taken = tx.Take(id, stage) })
		return run, taken
	}
	for _, stage := range []string{StageLead, StageScript} { // the second stays with its owner
		passes := stage == StageLead
		id := in(heir, func(tx *Tx) string {
			run, _ := tx.AddRun(NewRun{Job: stage, Trigger: "manual", Status: jobs.Running})
			return run.ID
		})
		stale, _ := take(lost, id, stage)
		_, twice := take(heir, id, stage)
		equal(t, "taken from a live owner", twice, false)
		left := in(heir, func(tx *Tx) []Run { return tx.Reap(lost.Self()) })
		_, taken := take(heir, id, stage)
		equal(t, stage+": passed on", taken, passes)
		equal(t, stage+": left to be ended", len(left) == 1, !passes)
		equal(t, stage+": lost", read(lost, func(r *Reader) bool { return r.Lost(stale) }), passes)
	}
}

// A server that was set up with no locale makes SQL_ASCII databases.
func TestTextSurvivesOtherEncodings(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"SQL_ASCII", "LATIN1"} {
		o := join(t, Config{URL: newDatabase(t, "TEMPLATE template0 ENCODING", encoding)})
		o.write(func(tx *Tx) { tx.Succeeded("job", "Zoë 日本") })
		equal(t, encoding, read(o, func(r *Reader) string { return r.LastOutput("job") }), "Zoë 日本")
	}
}
