package input

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// openForWriting reports whether some process has f open for writing.
//
// The kernel refuses a read lease on such a file, whoever the writer is, but
// answers only the file's owner and root. Others search /proc, which shows the
// processes of their own user.
func openForWriting(f *os.File, info os.FileInfo) bool {
	if !onNetwork(f) {
		_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		if err == nil {
			// A held lease would stall writers. Closing f also ends it.
			_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
			return false
		}
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
	}
	return writers.have(info)
}

// onNetwork reports file systems that refuse leases on idle files too.
func onNetwork(f *os.File) bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return false
	}
	kind := uint32(fs.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}

var writers procScan

// procScan is the last search of /proc, kept so that a folder of ten thousand
// mails does not cost as many searches.
type procScan struct {
	mu    sync.Mutex
	at    time.Time
	files map[[2]uint64]bool // device and inode
}

func (p *procScan) have(info os.FileInfo) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := fileID(info)
	// The last search can only clear a file that was at rest well before it.
	if !p.files[id] && time.Since(p.at) < time.Second && p.at.Sub(info.ModTime()) > time.Second {
		return false
	}

	p.at = time.Now()
	p.files = map[[2]uint64]bool{}
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is well formed
	for _, link := range links {
		// A link's own mode shows how its file was opened.
		if mode, err := os.Lstat(link); err != nil || mode.Mode()&0o200 == 0 {
			continue
		}
		if target, err := os.Stat(link); err == nil && target.Mode().IsRegular() {
			p.files[fileID(target)] = true
		}
	}
	return p.files[id]
}

func fileID(info os.FileInfo) [2]uint64 {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]uint64{stat.Dev, stat.Ino}
}
