package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// stagingName is the folder of the home in which an archive is unpacked. No job can run
// from there, so a restore that is killed leaves no home that seems whole.
const stagingName = ".restoring"

// What Unpack refuses.
var (
	ErrNotEmpty   = errors.New("is not empty; restore into a new folder with --home, or move this one away")
	ErrNotArchive = errors.New("it is no archive of a home; make one with nightjar backup --all")
)

// Unpack fills an empty or missing home. It calls prepare with the folder that holds the
// unpacked files, before any process can find them. After an error the home is as it was.
func Unpack(ctx context.Context, archive io.Reader, home string, prepare func(folder string) error) (Summary, error) {
	compressed, err := gzip.NewReader(archive)
	if err != nil {
		return Summary{}, ErrNotArchive
	}

	_, statErr := os.Lstat(home)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return Summary{}, err
	}
	summary, err := fill(ctx, compressed, home, prepare)
	if err != nil && statErr != nil {
		_ = os.Remove(home) // which only removes an empty folder
	}
	return summary, err
}

func fill(ctx context.Context, compressed io.Reader, home string, prepare func(folder string) error) (Summary, error) {
	folder, err := os.Open(home)
	if err != nil {
		return Summary{}, err
	}
	defer folder.Close()
	if err := requireEmpty(folder); err != nil {
		return Summary{}, err
	}

	staging := filepath.Join(home, stagingName)
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(staging)
	root, err := os.OpenRoot(staging)
	if err != nil {
		return Summary{}, err
	}
	defer root.Close()

	u := unpacker{root: root}
	if err := u.unpack(ctx, compressed); err != nil {
		return Summary{}, err
	}
	if err := prepare(staging); err != nil {
		return Summary{}, err
	}
	if err := moveUp(staging); err != nil {
		return Summary{}, err
	}
	return u.Summary, errors.Join(setFolderModes(home, u.folders), folder.Sync())
}

// requireEmpty also keeps a second restore out, until the folder is closed.
func requireEmpty(home *os.File) error {
	busy := errors.Is(flock.Lock(home, 0), flock.ErrBusy)
	names, err := home.Readdirnames(-1)
	if err != nil {
		return err
	}

	// A new disk has a lost+found, and a restore that was killed leaves its staging folder.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" || name == stagingName })
	if busy || len(names) > 0 {
		return fmt.Errorf("%s %w", home.Name(), ErrNotEmpty)
	}
	return nil
}

// unpacker writes an archive's entries below a root.
type unpacker struct {
	Summary
	root    *os.Root
	folders []*tar.Header
	links   []*tar.Header
	isHome  bool
}

func (u *unpacker) unpack(ctx context.Context, compressed io.Reader) error {
	entries := tar.NewReader(compressed)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = errors.Join(context.Cause(ctx), u.entry(header, entries))
		}
		if err != nil {
			return explain(err)
		}
	}

	// The checksum is at the very end.
	if _, err := io.Copy(io.Discard, compressed); err != nil {
		return explain(err)
	}
	if !u.isHome {
		return ErrNotArchive
	}

	// Links come last, so that no file is written through one.
	for _, link := range u.links {
		if err := u.root.Symlink(link.Linkname, link.Name); err != nil {
			return err
		}
	}
	return nil
}

func explain(err error) error {
	_, ofFile := errors.AsType[*fs.PathError](err)
	if ofFile || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("the archive is damaged or cut short (%w); use another backup", err)
}

func (u *unpacker) entry(header *tar.Header, content io.Reader) error {
	header.Name = path.Clean(header.Name)
	if !filepath.IsLocal(header.Name) {
		return fmt.Errorf("%q lies outside the home", header.Name)
	}
	if err := u.root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
		return err
	}
	u.isHome = u.isHome || slices.Contains([]string{ledgerName, "config.yaml", "jobs"}, header.Name)

	switch {
	case header.Name == ".":
		return nil
	case header.Typeflag == tar.TypeDir:
		u.folders = append(u.folders, header)
		return u.root.MkdirAll(header.Name, 0o700)
	case header.Typeflag == tar.TypeReg:
		return u.file(header, content)
	case header.Typeflag == tar.TypeSymlink && header.Name == ledgerName:
		return errors.New("its ledger is a link")
	case header.Typeflag == tar.TypeSymlink:
		u.links = append(u.links, header)
		return nil
	}
	u.warn("%q is no file, folder or symbolic link, and is left out", header.Name)
	return nil
}

// permissions leaves out the set-id bits.
func permissions(header *tar.Header) fs.FileMode { return header.FileInfo().Mode().Perm() }

func (u *unpacker) file(header *tar.Header, content io.Reader) error {
	f, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()

	size, err := io.Copy(f, content)
	if err != nil {
		return err
	}
	u.Files++
	u.Bytes += size
	return errors.Join(f.Chmod(permissions(header)), u.root.Chtimes(header.Name, time.Time{}, header.ModTime), f.Sync())
}

// moveUp moves the entries of the staging folder into the home. The jobs go last, so
// that none can run without its files.
func moveUp(staging string) error {
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "jobs" }); i >= 0 {
		last := len(entries) - 1
		entries[i], entries[last] = entries[last], entries[i]
	}

	for _, entry := range entries {
		if entry.Name() == "lost+found" {
			continue // it belongs to the old disk
		}
		if err := os.Rename(filepath.Join(staging, entry.Name()), filepath.Join(filepath.Dir(staging), entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// setFolderModes comes last, since a read-only folder could be neither filled nor moved.
func setFolderModes(home string, folders []*tar.Header) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()

	for _, header := range slices.Backward(folders) {
		if header.Name == "lost+found" {
			continue
		}
		if err := errors.Join(root.Chtimes(header.Name, time.Time{}, header.ModTime), root.Chmod(header.Name, permissions(header))); err != nil {
			return err
		}
	}
	return nil
}
