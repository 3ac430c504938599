package config

import (
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// editPause is how long .env must stay untouched before an edit counts as finished.
const editPause = 250 * time.Millisecond

// EnvWatcher tells when a home's .env may have changed. It waits for the kernel's
// events, so it does nothing while the file is left alone.
type EnvWatcher struct {
	path    string
	watcher *fsnotify.Watcher
	touched chan struct{}
}

// WatchEnv watches the home's .env until Close. The file need not exist.
func WatchEnv(home string) (*EnvWatcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}

	w := &EnvWatcher{path: filepath.Join(home, EnvName), watcher: watcher, touched: make(chan struct{}, 1)}
	if err := w.aim(); err != nil {
		w.Close()
		return nil, err
	}
	w.touched <- struct{}{} // for an edit that came just before the watch
	go w.run()
	return w, nil
}

// Touched fires after each edit. Config.EnvChanged says whether it made a difference.
func (w *EnvWatcher) Touched() <-chan struct{} {
	return w.touched
}

// Close ends the watch.
func (w *EnvWatcher) Close() {
	_ = w.watcher.Close() // nothing was written, so nothing can be lost
}

func (w *EnvWatcher) run() {
	var paused <-chan time.Time
	for {
		select {
		case event, open := <-w.watcher.Events:
			if !open {
				return
			}
			if event.Name == w.path {
				paused = time.After(editPause)
			}

		case <-w.watcher.Errors: //nolint:errcheck // events were lost, and one may have been ours
			paused = time.After(editPause)
		case <-paused:
			_ = w.aim() // it fails when the home is gone, and .env with it
			select {
			case w.touched <- struct{}{}:
			default:
			}
		}
	}
}

// aim watches the file that now has the name, since an editor replaces it with
// another. The home stays watched only while .env is missing or a link: the ledger
// is there too, and each of its writes would be an event.
func (w *EnvWatcher) aim() error {
	home := filepath.Dir(w.path)
	homeErr := w.watcher.Add(home) // first, so that a file which appears meanwhile is seen

	_ = w.watcher.Remove(w.path) // it fails if the watch ended with its file
	if w.watcher.Add(w.path) != nil {
		return homeErr
	}
	if info, err := os.Lstat(w.path); err == nil && info.Mode().IsRegular() {
		_ = w.watcher.Remove(home) // at worst it stays watched
	}
	return nil
}
