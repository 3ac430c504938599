package risk

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

// userHome stands for ~, whoever's it is.
const userHome = "/home/~"

// Places tells where a command runs. All paths are absolute, and any may be empty.
type Places struct {
	Home, Workdir      string
	Readable, Writable []string
}

func (at Places) clean() Places {
	at.Home = path.Clean(cmp.Or(at.Home, userHome+"/.nightjar"))
	at.Workdir = path.Clean(cmp.Or(at.Workdir, at.Home+"/work/job"))
	return at
}

var realHome = sync.OnceValue(func() string {
	home, _ := os.UserHomeDir()
	return path.Clean(home)
})

func (w *walker) resolve(name string) string {
	if strings.HasPrefix(name, "/") {
		return path.Clean(name)
	}
	if name != "" && !known(name[:1]) {
		return path.Clean("/" + unknown + "/" + name)
	}
	return path.Join(w.cwd, name)
}

func under(file, dir string) bool {
	dir = strings.TrimSuffix(dir, "/")
	return strings.HasPrefix(file, dir) && (len(file) == len(dir) || file[len(dir)] == '/')
}

func underAny(file string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != "" && under(file, dir) })
}

// climbs reports whether a path leads up through "..".
func climbs(arg string) bool {
	return strings.Contains(arg, "..") && strings.Contains("/"+arg+"/", "/../")
}

// inHome returns a file's path below a user's home, which is empty for the home itself.
func inHome(file string) (string, bool) {
	for _, home := range []string{realHome(), "/root", "/var/root"} {
		if len(home) > 1 && under(file, home) {
			return strings.TrimPrefix(file[len(home):], "/"), true
		}
	}

	for _, homes := range []string{"/home/", "/Users/"} {
		if rest, ok := strings.CutPrefix(file, homes); ok {
			_, rest, _ = strings.Cut(rest, "/")
			return rest, true
		}
	}
	return "", false
}

// belongsToJob reports whether a job may change the file as a matter of course.
func (w *walker) belongsToJob(file string) bool {
	return under(file, w.at.Workdir) || underAny(file, w.at.Writable...) ||
		underAny(file, "/tmp", "/var/tmp", "/dev/shm", "/var/folders", "/private/tmp")
}

// belongsToNightjar reports whether a file is Nightjar's own. Only a grant inside the home opens a part of it.
func (w *walker) belongsToNightjar(file string, grants []string) bool {
	home := w.at.Home
	if !under(file, home) {
		rest, _ := inHome(file)
		return under(rest, ".nightjar") && !under(rest, ".nightjar/work") && !under(file, w.at.Workdir) ||
			under(rest, ".hermes") && among(path.Base(rest), ".env config.yaml auth.json state.db")
	}
	opens := func(dir string) bool { return len(dir) > len(home) && under(file, dir) }
	return !opens(w.at.Workdir) && !opens(home+"/work") && !slices.ContainsFunc(w.at.Writable, opens) && !slices.ContainsFunc(grants, opens)
}

const systemDirs = "etc usr bin sbin lib lib32 lib64 libx32 boot efi sys proc dev var opt srv run snap nix System Library Applications private"

// isVital reports whether deleting all of file wipes the system or a home.
func (w *walker) isVital(file string) bool {
	for base := path.Base(file); strings.Contains(base, "*") && strings.Trim(base, "*?.[!^]") == ""; base = path.Base(file) {
		file = path.Dir(file)
	}
	if rest, ok := inHome(file); ok && rest == "" && known(file) || file == "/" || file == w.at.Home {
		return true
	}
	if path.Dir(file) != "/" {
		return among(file, "/usr/bin /usr/sbin /usr/lib /var/lib")
	}

	return slices.ContainsFunc(strings.Fields(systemDirs+" home Users root"), func(dir string) bool {
		ok, _ := path.Match(file[1:], dir)
		return ok
	})
}

func isDisk(file string) bool {
	name, ok := strings.CutPrefix(file, "/dev/")
	return ok && hasPrefix(name, "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ nbd ada mem kmem root block/")
}

func isSocket(file string) bool { return underAny(file, "/dev/tcp", "/dev/udp") }

// hasPrefix reports whether text starts with any of a list of words with spaces between them.
func hasPrefix(text, list string) bool {
	for prefix := range strings.FieldsSeq(list) {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// isCredential reports whether a file holds keys or passwords.
func isCredential(file string) bool {
	base := path.Base(file)
	switch {
	case strings.HasSuffix(base, ".pub"):
		return false
	case strings.HasPrefix(base, ".env."):
		return !among(path.Ext(base), ".example .sample .template .dist .defaults .md")
	case among(base, ".env .envrc .netrc .pgpass .my.cnf .git-credentials .vault-token .s3cfg .boto id_rsa id_dsa id_ecdsa id_ed25519"):
		return true
	case strings.HasPrefix(file, "/proc/"):
		return (base == "environ" || base == "mem") && !under(file, "/proc/self")
	case strings.HasPrefix(file, "/etc/"):
		return hasPrefix(file, "/etc/shadow /etc/gshadow /etc/master.passwd /etc/ssl/private /etc/ssh/ssh_host_ /etc/krb5.keytab /etc/kubernetes/admin.conf")
	case underAny(file, "/run/secrets", "/var/run/secrets"):
		return true
	}

	rest, ok := inHome(file)
	return ok && !among(rest, ".ssh/config .ssh/known_hosts .ssh/authorized_keys .aws/config") && underAny(rest,
		".ssh", ".aws", ".gnupg", ".kube", ".azure", ".docker/config.json", ".config/gh", ".config/gcloud", ".config/rclone",
		".npmrc", ".pypirc", ".cargo/credentials.toml", ".password-store", ".local/share/keyrings", "Library/Keychains")
}

// isStartupFile reports whether a file makes something run, or lets someone in, later.
func (w *walker) isStartupFile(file string) bool {
	if strings.Contains(file, "/.git/hooks/") || strings.HasSuffix(file, "/.git/config") ||
		hasPrefix(file, "/etc/cron /var/spool/cron /var/spool/at /etc/systemd/ /etc/init /etc/rc /etc/profile /Library/Launch") {
		return true
	}
	rest, ok := inHome(file)
	return ok && (among(rest, `.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin
		.kshrc .cshrc .tcshrc .login .xinitrc .xprofile .xsession .gitconfig .vimrc .tmux.conf .pam_environment .forward .rhosts`) ||
		underAny(rest, ".ssh", ".config/autostart", ".config/systemd", ".config/fish", ".config/git", ".config/environment.d",
			".local/share/systemd", "Library/LaunchAgents"))
}

// isHistory reports whether a file records what a user typed, as ~/.bash_history does.
func isHistory(file string) bool {
	rest, ok := inHome(file)
	return ok && strings.HasPrefix(rest, ".") && !strings.Contains(rest, "/") && strings.HasSuffix(rest, "history")
}

// read judges reading a file, and returns what is known of its content.
func (w *walker) read(name string) string {
	file := w.resolve(name)
	switch {
	case isSocket(file):
		w.flag(rawSocket)
		return fetched
	case w.belongsToNightjar(file, w.at.Readable):
		w.flag(nightjarFiles)
		return secret
	case isCredential(file):
		if !slices.Contains(w.at.Readable, file) {
			w.flag(credentialFile)
		}
		return secret
	}
	return w.files[file]
}

// write judges making, changing or removing a file.
func (w *walker) write(name string) {
	file := w.resolve(name)
	top, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	switch {
	case isDisk(file):
		w.flag(wipeDisk)
	case isSocket(file):
		w.flag(rawSocket)
	case file == "/proc/sysrq-trigger":
		w.flag(shutdown)
	case w.belongsToNightjar(file, nil):
		w.flag(nightjarFiles)
	case slices.Contains(w.at.Writable, file):
		// The operator has granted this very file.
	case isHistory(file):
		w.flag(eraseTraces)
	case w.isStartupFile(file):
		w.flag(persistence)
	case isCredential(file):
		w.flag(credentialFile)
	case w.belongsToJob(file), hasPrefix(file, "/dev/null /dev/zero /dev/std /dev/tty /dev/fd/ /proc/self/fd/"):
		// It is ordinary work, though it may lie in a system folder.
	case file == "/" || among(top, systemDirs):
		w.flag(systemWrite)
	}
}
