package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/nightjar-cron/nightjar/logs/flock"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

var errDamaged = errors.New("is damaged")

// tokens is what is stored of one login.
type tokens struct {
	Client       string    `json:"client"` // see Config.client
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token"`
	RefreshAt    time.Time `json:"refresh_at"` // a little before the access token ends
}

func (t tokens) usable(rejected string) bool {
	return t.AccessToken != "" && t.AccessToken != rejected && time.Now().Before(t.RefreshAt)
}

// tokenFile is the path of one login's tokens.
type tokenFile string

func (l *Logins) file(name string) tokenFile {
	return tokenFile(filepath.Join(l.Home, "oauth", name+".json"))
}

// read returns no tokens, and no error, if the file does not exist.
func (f tokenFile) read() (tokens, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return tokens{}, nil
	}
	if err != nil {
		return tokens{}, fmt.Errorf("%w; run as the home's owner, or give the file to this user", err)
	}

	var stored tokens
	if err := json.Unmarshal(data, &stored); err != nil {
		return tokens{}, fmt.Errorf("%s %w", f, errDamaged)
	}
	return stored, nil
}

// write replaces the file in one step, and returns once that is on the disk.
func (f tokenFile) write(t tokens) error {
	data, err := plainjson.Marshal(t)
	if err != nil {
		return err
	}

	dir := filepath.Dir(string(f))
	if err := renameio.WriteFile(string(f), data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return cannotStore(err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return cannotStore(err)
	}
	defer folder.Close()
	_ = folder.Sync() // some file systems cannot, and the tokens are in place all the same
	return nil
}

// lock keeps other goroutines and processes from changing the file.
func (f tokenFile) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return nil, cannotStore(err)
	}
	held, err := os.OpenFile(string(f)+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, cannotStore(err)
	}

	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	err = flock.ErrBusy
	for errors.Is(err, flock.ErrBusy) && ctx.Err() == nil {
		err = flock.Lock(held, 100*time.Millisecond)
	}
	if err != nil {
		held.Close()
		return nil, fmt.Errorf("%w: %s: %w", ErrUnavailable, held.Name(), err)
	}

	return func() {
		flock.Unlock(held)
		held.Close()
	}, nil
}

func cannotStore(err error) error {
	return fmt.Errorf("the tokens cannot be stored: %w; let this user write there, or free some space", err)
}
