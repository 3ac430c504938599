package verifier

import (
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxFileBytes = 256 << 10

// version is a brief, roster or import as it stood at one time. The zero value
// is a file that does not exist.
type version struct {
	// Real is the path after symlinks.
	Real string `json:"real,omitempty"`

	Data blob `json:"data,omitempty"`
	// Refused says why the file was not read.
	Refused string `json:"refused,omitempty"`
}

func (v version) exists() bool { return v != version{} }

// blob is bytes that can be compared. JSON holds it as base64.
type blob string

func (b blob) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(b)), nil
}

func (b *blob) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*b = blob(data)
	return err
}

// disk reads each path once, so that what is judged is what is loaded, even
// while another run's agent writes.
type disk map[string]version

func (d disk) read(path string) version {
	v, ok := d[path]
	if !ok {
		v = readVersion(path)
		d[path] = v
	}
	return v
}

// anyBrief reports whether any file that was read is a brief, roster or import.
func (d disk) anyBrief() bool {
	for path, v := range d {
		if v.exists() && filepath.Base(path) != gitMark {
			return true
		}
	}
	return false
}

func readVersion(path string) version {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return version{}
	}
	if filepath.Base(path) == gitMark { // all that matters is that it is there
		if err != nil {
			return version{}
		}
		return version{Real: path}
	}

	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return version{Real: path, Refused: "it cannot be reached: " + cause(err)}
	}
	if secret(path) || secret(real) {
		return version{Real: real, Refused: "it is a secret file"}
	}

	data, err := readRegular(real)
	if err != nil {
		return version{Real: real, Refused: cause(err)}
	}
	return version{Real: real, Data: blob(data)}
}

// readRegular reads a path that has no symlinks, and makes sure afterwards that
// none was swapped in. It does not block on a pipe.
func readRegular(real string) ([]byte, error) {
	notRegular := errors.New("it is not a regular file")
	if info, err := os.Lstat(real); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular
	}

	f, err := os.OpenFile(real, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	opened, err := f.Stat()
	if err != nil || !opened.Mode().IsRegular() {
		return nil, notRegular
	}

	again, _ := filepath.EvalSymlinks(real)
	if now, err := os.Lstat(real); err != nil || again != real || !os.SameFile(opened, now) {
		return nil, errors.New("it moved while it was read")
	}

	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errors.New("it is larger than 256 KiB")
	}
	return data, err
}

// cause is an error without the path, which the caller names itself.
func cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// secret says whether a path is, by its name, of a kind that holds credentials.
func secret(path string) bool {
	parts := strings.Split(strings.ToLower(filepath.ToSlash(path)), "/")
	for _, folder := range parts[:len(parts)-1] {
		if slices.Contains([]string{".ssh", ".aws", ".gnupg", ".kube", ".docker", ".azure", ".git", "gcloud", "mcp-tokens"}, folder) {
			return true
		}
	}

	return slices.ContainsFunc([]string{
		".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials", ".htpasswd", "auth.json",
		"credentials", "credentials.*", "secret", "secrets", "secrets.*", "secret.json", "secret.y*ml", "token", "token.json", "*.token",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.kdbx", "state.db*",
	}, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, parts[len(parts)-1])
		return matched
	})
}

// within says whether path is folder or lies below it. Both are clean and absolute.
func within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// resolve returns a path absolute and without symlinks, as far as it exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// fences follows Markdown code fences line by line.
type fences struct{ open string }

// inside says whether a line opens, closes or lies in a fence.
func (f *fences) inside(line string) bool {
	line = strings.TrimSpace(line)
	switch {
	case f.open != "":
		if strings.HasPrefix(line, f.open) && strings.Trim(line, f.open[:1]) == "" {
			f.open = ""
		}
	case strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~"):
		f.open = line[:len(line)-len(strings.TrimLeft(line, line[:1]))]
	default:
		return false
	}
	return true
}
