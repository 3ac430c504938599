package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const (
	// execWait covers the moment in which a killed daemon's last child still holds
	// its locks, between fork and exec.
	execWait = 300 * time.Millisecond
	// restoreEvery is how often an owner that cannot watch run/ looks for its files there.
	restoreEvery = time.Second
	// removalWait lets an rm -r of run/ finish before the folder is made again.
	removalWait = 100 * time.Millisecond
)

// localOwners is how the processes on a SQLite ledger know of each other. Each owner
// holds a lock on the home, which shows that it lives, and reads a named pipe in
// run/, by which others wake it. A pipe with a reader also counts as a sign of life,
// and is the only one that an older Nightjar gives.
type localOwners struct {
	home   string
	runDir string

	// These are held by the home's one daemon.
	daemonFile     *os.File // run/daemon.lock
	daemonHomeLock *os.File

	// These are set by join.
	homeLock      *os.File
	pipe          *wakePipe
	stopRestoring context.CancelFunc
	restorer      sync.WaitGroup
}

func newLocalOwners(home string) *localOwners {
	return &localOwners{home: home, runDir: filepath.Join(home, "run")}
}

// daemonRunningError says that another process holds the daemon's lock.
type daemonRunningError struct {
	home string
	pid  int
}

func (e daemonRunningError) Error() string {
	return fmt.Sprintf("a daemon is already running on %s (pid %d); stop it first, or use another --home", e.home, e.pid)
}

// lockDaemon takes the lock that only one process of a home can hold.
func (o *localOwners) lockDaemon() error {
	// The file lets one contender at a time go on. The lock on the home then finds a
	// daemon whose file was removed.
	if err := o.lockDaemonFile(); err != nil {
		return err
	}
	if pid, found := o.otherDaemon(); found {
		o.unlockDaemon()
		return daemonRunningError{o.home, int(pid)}
	}

	held, err := holdHomeLock(o.home, int64(os.Getpid()))
	if err != nil {
		o.unlockDaemon()
		return err
	}
	o.daemonHomeLock = held
	return nil
}

// otherDaemon finds a daemon by its lock on the home. One that is exiting gets a
// moment, since it does not drop its two locks in one step.
func (o *localOwners) otherDaemon() (pid int64, found bool) {
	deadline := time.Now().Add(execWait)
	for {
		pid, found = findHomeLock(o.home, daemonLockSpan)
		if !found || time.Now().After(deadline) {
			return pid, found
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (o *localOwners) lockDaemonFile() error {
	if err := o.makeRunDir(); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(o.runDir, "daemon.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}

	if err := flock.Lock(file, execWait); err != nil {
		_ = file.Close()
		if !errors.Is(err, flock.ErrBusy) {
			return fmt.Errorf("cannot lock %s: %w; keep the home on a local disk", file.Name(), err)
		}
		text, _ := os.ReadFile(file.Name()) // the pid is only for the message
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return daemonRunningError{o.home, pid}
	}
	_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)

	_ = o.daemonFile.Close() // one that was removed, if any
	o.daemonFile = file
	return nil
}

func (o *localOwners) unlockDaemon() {
	// Closing a nil file does nothing.
	_ = o.daemonHomeLock.Close()
	_ = o.daemonFile.Close()
	o.daemonHomeLock = nil
	o.daemonFile = nil
}

// makeRunDir does not make the home, which an operator may be removing.
func (o *localOwners) makeRunDir() error {
	err := os.Mkdir(o.runDir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// join shows this process as the owner self until leave.
func (o *localOwners) join(self string, wake func()) error {
	if err := o.openPipe(self, wake); err != nil {
		return fmt.Errorf("cannot make a pipe in %s: %w; keep the home on a local disk that this user can write", o.runDir, err)
	}
	held, err := holdHomeLock(o.home, ownerByte(self).start)
	if err != nil {
		return err
	}
	o.homeLock = held

	for _, other := range pipeNames(o.runDir) {
		if path := filepath.Join(o.runDir, other); !hasReader(path) {
			_ = os.Remove(path) // its owner died
		}
	}

	ctx, stop := context.WithCancel(context.Background())
	o.stopRestoring = stop
	o.restorer.Go(func() { o.keepRestored(ctx, self, wake) })
	return nil
}

func (o *localOwners) openPipe(self string, wake func()) error {
	if err := o.makeRunDir(); err != nil {
		return err
	}
	pipe, err := openWakePipe(filepath.Join(o.runDir, self), wake)
	if err != nil {
		return err
	}

	if o.pipe != nil {
		o.pipe.close()
	}
	o.pipe = pipe
	return nil
}

// keepRestored puts this owner's files back whenever they are removed from run/.
// A daemon watches the folder, so that it stays idle. A command polls, which costs
// less to start and to stop.
func (o *localOwners) keepRestored(ctx context.Context, self string, wake func()) {
	var watcher *fsnotify.Watcher
	if strings.HasPrefix(self, daemonPrefix) {
		watcher, _ = fsnotify.NewWatcher() // without one, the daemon polls too
	}
	if watcher != nil {
		defer watcher.Close()
	}

	for ctx.Err() == nil {
		err := o.restore(self, wake)
		watching := err == nil && watcher != nil && watcher.Add(o.runDir) == nil

		pause := restoreEvery
		if watching && exists(o.pipe.path) { // it may have gone before the watch began
			awaitRemoval(ctx, watcher)
			pause = removalWait
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (o *localOwners) restore(self string, wake func()) error {
	if !exists(o.pipe.path) {
		if err := o.openPipe(self, wake); err != nil {
			return err
		}
		wake() // for whoever found no pipe meanwhile
	}
	if o.daemonFile != nil && !exists(o.daemonFile.Name()) {
		return o.lockDaemonFile()
	}
	return nil
}

func awaitRemoval(ctx context.Context, watcher *fsnotify.Watcher) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-watcher.Errors: //nolint:errcheck // events were lost
			return
		case event := <-watcher.Events:
			if event.Has(fsnotify.Remove) || event.Has(fsnotify.Rename) {
				return
			}
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (o *localOwners) alive(owner string) bool {
	return hasReader(filepath.Join(o.runDir, owner)) || homeLocked(o.home, ownerByte(owner))
}

func (o *localOwners) daemonRunning() bool {
	return homeLocked(o.home, daemonSpan) || o.anyPipeIsRead(daemonPrefix)
}

func (o *localOwners) anyAlive() bool {
	return homeLocked(o.home, daemonSpan) || homeLocked(o.home, commandSpan) || o.anyPipeIsRead("")
}

func (o *localOwners) anyPipeIsRead(prefix string) bool {
	return slices.ContainsFunc(pipeNames(o.runDir), func(owner string) bool {
		return strings.HasPrefix(owner, prefix) && hasReader(filepath.Join(o.runDir, owner))
	})
}

func (o *localOwners) wakeOthers(self string) {
	for _, owner := range pipeNames(o.runDir) {
		if owner != self {
			wakeReader(filepath.Join(o.runDir, owner))
		}
	}
}

func (o *localOwners) leave() {
	if o.stopRestoring != nil {
		o.stopRestoring()
		o.restorer.Wait()
	}
	if o.pipe != nil {
		_ = os.Remove(o.pipe.path)
		o.pipe.close()
	}
	_ = o.homeLock.Close()
	o.unlockDaemon()
}
