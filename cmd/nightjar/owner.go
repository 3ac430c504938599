package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// keepsRoot reports whether a command has work to do outside the home as root.
// import and restore call becomeOwner once they have their source. backup only reads
// the home, and SQLite gives the side files that it makes to the ledger's owner.
func keepsRoot(cmd *cobra.Command) bool {
	words := strings.Fields(cmd.CommandPath())
	return len(words) > 1 && slices.Contains([]string{"service", "import", "backup", "restore"}, words[1])
}

// otherOwner returns the home's owner, if we are root and that is someone else.
func otherOwner(home string) *syscall.Stat_t {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(home)
	if err != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		return nil
	}
	return info.Sys().(*syscall.Stat_t)
}

// becomeOwner turns root into the owner of the home, for good. So `sudo nightjar`
// leaves no file that the service cannot open, and runs none of its scripts as root.
func becomeOwner(home string) error {
	owner := otherOwner(home)
	if owner == nil {
		return nil
	}
	uid := int(owner.Uid)
	gid := int(owner.Gid)
	env := map[string]string{"HOME": home, "USER": strconv.Itoa(uid), "LOGNAME": strconv.Itoa(uid)}
	var groups []int
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		gid, _ = strconv.Atoi(account.Gid)
		ids, _ := account.GroupIds() // without them we have fewer rights, not more
		for _, id := range ids {
			if n, err := strconv.Atoi(id); err == nil {
				groups = append(groups, n)
			}
		}
		env = map[string]string{"HOME": account.HomeDir, "USER": account.Username, "LOGNAME": account.Username}
	}

	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("%s belongs to user %s, and root cannot become that user: %w; run this as that user", home, env["USER"], err)
	}
	if err := unix.Access(home, unix.X_OK); err != nil {
		return usagef("%s belongs to user %s, who cannot reach it: %w; open the folders above it with chmod o+x, or move it", home, env["USER"], err)
	}

	if unix.Access(os.TempDir(), unix.W_OK) != nil {
		env["TMPDIR"] = "/tmp"
	}
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
