package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const socketCloseOnExec = unix.SOCK_CLOEXEC

const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileRights are those that a rule on a single file may hold.
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

func probe() Support {
	if !hasFilter {
		return unsupported("the sandbox needs amd64 or arm64, not " + runtime.GOARCH)
	}

	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch {
	case errno == unix.EOPNOTSUPP:
		return unsupported("this kernel was booted without landlock in its lsm= list")
	case errno != 0:
		return unsupported("this kernel has no Landlock, or a system-call filter hides it")
	}

	action := uint32(unix.SECCOMP_RET_USER_NOTIF)
	_, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	if errno != 0 {
		return unsupported("this kernel has no seccomp notification, or a system-call filter hides it")
	}
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return unsupported("/proc is not mounted")
	}
	return Support{OK: true, ABI: int(abi), Detail: fmt.Sprintf("commands are confined by Landlock (ABI %d) and seccomp", abi)}
}

// systemFiles are the real paths that ordinary programs need to read. Most of
// /etc stays closed: as root, a command could read every secret there.
var systemFiles = sync.OnceValue(func() (paths []string) {
	names := strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /nix/store
		/dev/random /dev/urandom /sys/devices/system/cpu
		/etc/ld.so.cache /etc/ld.so.preload /etc/passwd /etc/group /etc/nsswitch.conf /etc/os-release
		/etc/localtime /etc/timezone /etc/locale.alias /etc/terminfo /etc/mime.types /etc/magic /etc/fonts
		/etc/gitconfig /etc/gitattributes /etc/perl
		/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
		/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
		/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf`)
	versioned, _ := filepath.Glob("/etc/python3*")

	for _, name := range append(names, versioned...) {
		if _, err := os.Stat(name); err != nil {
			continue
		}
		path := RealPath(name)
		if !slices.ContainsFunc(paths, func(dir string) bool { return Within(path, dir) }) {
			paths = append(paths, path)
		}
	}
	return paths
})

// newRuleset only describes a domain; a keeper enters it for each command.
func newRuleset(abi int, grants []Grant, listed []string, network bool) (*os.File, error) {
	// Version 1 knows the rights below REFER, and each later one adds some.
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if abi >= 2 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 4 && !network {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}

	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, errno
	}
	ruleset := os.NewFile(fd, "landlock")

	for _, g := range slices.Concat(grants, []Grant{{"/dev/null", true}, {"/dev/zero", true}, {"/dev/full", true}}) {
		rights := uint64(readRights)
		if g.Write {
			rights = attr.Handled_access_fs &^ deviceRights
		}
		if err := addRule(fd, g.Path, rights); err != nil {
			ruleset.Close()
			return nil, fmt.Errorf("grant %s: %w", g.Path, err)
		}
	}
	for _, folder := range listed {
		if err := addRule(fd, folder, unix.LANDLOCK_ACCESS_FS_READ_DIR); err != nil {
			ruleset.Close()
			return nil, fmt.Errorf("grant %s: %w", folder, err)
		}
	}
	return ruleset, nil
}

func addRule(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOTDIR) {
		return nil // nothing there to reach
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	// The path had no links when it was resolved. If it has one now, the
	// grant is not what was judged, and stays closed.
	if opened, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); err != nil || opened != path {
		return err
	}

	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}

	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
