package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Target says where a unit is installed.
type Target struct {
	Root  string // if set, files go under this folder and the running system is left alone
	Force bool   // replace a file that differs
}

// Installed is what Install did, and what is left for the operator.
type Installed struct {
	Files []string `json:"files"`
	Home  string   `json:"home"`
	Next  []string `json:"next"` // commands
}

// Install writes the unit, and makes its home and, for the system's, its account. It starts nothing.
func (u Unit) Install(ctx context.Context, to Target) (Installed, error) {
	done := Installed{Home: cmp.Or(u.Home, StateHome)}
	files, err := u.files()
	if err != nil {
		return done, err
	}
	for _, f := range files {
		path := filepath.Join(to.Root, f.path)
		if old, err := os.ReadFile(path); err == nil && string(old) != f.text && !to.Force {
			return done, fmt.Errorf("%s exists and differs; compare it with `nightjar service print`, and pass --force to replace it", path)
		}
	}

	for _, f := range files {
		path := filepath.Join(to.Root, f.path)
		err := write(path, f.text)
		if errors.Is(err, fs.ErrPermission) && !u.User {
			return done, fmt.Errorf("%w; run this as root, or pass --user for a unit of your own", err)
		}
		if err != nil {
			return done, err
		}
		done.Files = append(done.Files, path)
	}

	if u.User {
		done.Next = []string{"systemctl --user daemon-reload", "systemctl --user enable --now nightjar", "loginctl enable-linger"}
		return done, os.MkdirAll(filepath.Join(to.Root, done.Home), 0o700)
	}
	if to.Root != "" {
		done.Next = []string{"systemd-sysusers"}
	} else if done.Next, err = makeAccount(ctx, done.Files[1], done.Home); err != nil {
		return done, err
	}
	done.Next = append(done.Next, "systemctl daemon-reload", "systemctl enable --now nightjar")
	return done, nil
}

type file struct{ path, text string }

// files lists the unit and then, for the system's, its account.
func (u Unit) files() ([]file, error) {
	text, err := u.Text()
	if err != nil {
		return nil, err
	}
	if !u.User {
		return []file{
			{"/etc/systemd/system/nightjar.service", text},
			{"/etc/sysusers.d/nightjar.conf", "u " + Account + ` - "Nightjar" ` + StateHome + "\n"},
		}, nil
	}
	dir, err := os.UserConfigDir()
	return []file{{filepath.Join(dir, "systemd/user/nightjar.service"), text}}, err
}

// write replaces path whole, and never writes through a link such as a masked unit's.
func write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// makeAccount makes the home now, so that `init` and `import` can fill it before the
// first start. A home that exists is not taken from its owner: that is left as a step.
func makeAccount(ctx context.Context, sysusers, home string) (next []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "systemd-sysusers", sysusers).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("systemd-sysusers could not make the user %s (%w: %s); make it with `useradd --system --user-group %[1]s`",
			Account, err, strings.TrimSpace(string(out)))
	}

	account, err := user.Lookup(Account)
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	if info, err := os.Stat(home); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != uid {
			next = []string{fmt.Sprintf("chown -R %s: '%s'", Account, home)}
		}
		return next, nil
	}

	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return nil, err
	}
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, err
	}
	return nil, os.Lchown(home, uid, gid)
}
