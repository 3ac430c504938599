package verifier

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const (
	// stateFolder, in the home, holds stateFile and a file for each live run.
	stateFolder = "verifier"
	stateFile   = "briefs.json"
	// storeKey is where a Store holds what stateFile otherwise does.
	storeKey = "verifier/briefs"

	lockWait      = 30 * time.Second
	maxStateBytes = 256 << 20
)

// Store keeps bytes by key, for homes on several machines to share.
type Store interface {
	// Read returns nothing, and no error, for a key that was never written.
	Read(key string) ([]byte, error)
	// Update durably replaces a key's value with what change makes of it, while
	// no other Update of that key runs. If change fails, the value stays and
	// Update returns the error. It may call change again after a conflict.
	Update(key string, change func(old []byte) ([]byte, error)) error
}

// Briefs is a home's record of which briefs are trusted.
type Briefs struct {
	Home string
	// Store holds the record. If it is nil, the home's verifier/ does.
	Store Store
}

func (b Briefs) folder() string { return filepath.Join(resolve(b.Home), stateFolder) }

// read returns the state with every run settled so far. It writes nothing.
func (b Briefs) read() (*state, error) {
	folder, err := b.lock()
	if err == nil {
		defer unlock(folder)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	var stored []byte
	if b.Store != nil {
		stored, err = b.Store.Read(storeKey)
		if err != nil {
			return nil, fmt.Errorf("cannot read the record of verifier briefs: %w", err)
		}
	}

	st, err := b.decode(stored)
	if err != nil {
		return nil, err
	}
	st.settleAll(true)
	return st, nil
}

// update changes the state under the folder's lock, and saves it. A Store may
// have change run more than once, each time on a fresh state.
func (b Briefs) update(change func(*state) error) error {
	if err := os.MkdirAll(b.folder(), 0o750); err != nil {
		return cannotKeep(err)
	}
	folder, err := b.lock()
	if err != nil {
		return err
	}
	defer unlock(folder)

	var st *state
	apply := func(stored []byte) ([]byte, error) {
		st, err = b.decode(stored)
		if err != nil {
			return nil, err
		}
		if err := change(st); err != nil {
			return nil, err
		}

		st.dropSpentAcceptances()
		if !st.dirty {
			return stored, nil
		}
		return json.Marshal(st)
	}

	if b.Store != nil {
		err = b.saveInStore(folder, apply)
	} else {
		err = b.saveInFile(folder, apply)
	}

	if err != nil {
		return err
	}
	// Only now: a crash before the save must leave these runs to be settled again.
	return st.removeEndedRuns()
}

func (b Briefs) saveInStore(folder *os.File, apply func([]byte) ([]byte, error)) error {
	if err := b.Store.Update(storeKey, apply); err != nil {
		return err
	}

	// What the file held is in the Store now. Read again, it would undo later acceptances.
	path := filepath.Join(b.folder(), stateFile)
	err := os.Rename(path, path+".moved")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return cannotKeep(err)
	}
	return folder.Sync()
}

func (b Briefs) saveInFile(folder *os.File, apply func([]byte) ([]byte, error)) error {
	data, err := apply(nil)
	if err != nil || data == nil {
		return err
	}

	path := filepath.Join(b.folder(), stateFile)
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return cannotKeep(err)
	}

	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return cannotKeep(err)
	}

	if err := os.Rename(f.Name(), path); err != nil {
		return cannotKeep(err)
	}
	return folder.Sync()
}

func cannotKeep(err error) error {
	return fmt.Errorf("cannot keep the record of verifier briefs: %w", err)
}

// decode builds the state from what a Store holds, and from the home's file.
func (b Briefs) decode(stored []byte) (*state, error) {
	st := newState(b)
	if len(stored) > 0 && !st.unmarshal(stored) {
		return nil, fmt.Errorf("the ledger's record %s is damaged, so no brief can be trusted; restore a backup", storeKey)
	}

	path := filepath.Join(b.folder(), stateFile)
	data, err := readBounded(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil {
		inFile := newState(b)
		if !inFile.unmarshal(data) {
			return nil, fmt.Errorf("%s is damaged, so no brief can be trusted; read your VERIFIER files and their imports, then delete it", path)
		}
		st.merge(inFile)
		st.dirty = b.Store != nil
	}

	st.dropRestored()
	return st, nil
}

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxStateBytes))
}

// lock keeps the other processes of this home out. It locks the folder itself,
// so that a reader needs no right to write.
func (b Briefs) lock() (*os.File, error) {
	folder, err := os.Open(b.folder())
	if err != nil {
		return nil, err
	}

	if err := flock.Lock(folder, lockWait); err != nil {
		folder.Close()
		return nil, fmt.Errorf("%s: cannot lock it: %w; look for a nightjar process that is stuck", b.folder(), err)
	}
	return folder, nil
}

func unlock(f *os.File) {
	flock.Unlock(f)
	f.Close()
}
