package rig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// The one account of an IMAP server. The password also counts as its OAuth token.
const (
	IMAPUser     = "sales@example.com"
	IMAPPassword = "a-password-for-the-mailbox"
)

// IMAP is Dovecot on loopback, with all its files in a folder of the test's.
type IMAP struct {
	Port      int    // speaks TLS from the first byte
	PlainPort int    // offers STARTTLS
	CAFile    string // the certificate that it shows

	t       testing.TB
	program string
	dir     string
	process *exec.Cmd
}

// dovecotConfig is for Dovecot 2.3. It takes the folder, the user and group to run as, and the two ports.
const dovecotConfig = `base_dir = %[1]s/run
state_dir = %[1]s/state
log_path = %[1]s/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <%[1]s/cert.pem
ssl_key = <%[1]s/key.pem
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
default_internal_user = %[2]s
default_internal_group = %[3]s
default_login_user = %[2]s
first_valid_uid = 1
first_valid_gid = 0
mail_location = maildir:%[1]s/mail
mail_fsync = never
passdb {
  driver = static
  args = password=` + IMAPPassword + `
}
userdb {
  driver = static
  args = uid=%[2]s gid=%[3]s home=%[1]s/mail
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imaps {
    port = %[4]d
  }
  inet_listener imap {
    port = %[5]d
  }
}
`

// NewIMAP starts a server with an empty INBOX, and stops it when the test ends.
func NewIMAP(t testing.TB) *IMAP {
	t.Helper()
	program := "/usr/sbin/dovecot" // which is not on an ordinary user's PATH
	if _, err := os.Stat(program); err != nil {
		program = Need(t, "dovecot")
	}

	// Not t.TempDir: Dovecot's sockets need a short path, and its own user must get in.
	dir, err := os.MkdirTemp("", "imap")
	s := &IMAP{t: t, program: program, dir: dir, CAFile: filepath.Join(dir, "cert.pem"), Port: freePort(t), PlainPort: freePort(t)}
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		os.RemoveAll(dir)
	})

	s.writeFiles()
	s.Start()
	return s
}

func (s *IMAP) must(err error) {
	s.t.Helper()
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("dovecot: %v\n%s", err, log)
	}
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func (s *IMAP) writeFiles() {
	account, err := user.Current()
	if os.Getuid() == 0 { // Dovecot does not serve as root
		account, err = user.Lookup("nobody")
	}
	s.must(err)
	group, err := user.LookupGroupId(account.Gid)
	s.must(err)

	// httptest has a certificate for 127.0.0.1.
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	s.must(err)

	for name, content := range map[string][]byte{
		"cert.pem":     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":      pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"dovecot.conf": fmt.Appendf(nil, dovecotConfig, s.dir, account.Username, group.Name, s.Port, s.PlainPort),
	} {
		s.must(os.WriteFile(filepath.Join(s.dir, name), content, 0o644))
	}

	mail := filepath.Join(s.dir, "mail")
	s.must(os.Mkdir(mail, 0o777))
	s.must(os.Chmod(mail, 0o777))
	s.must(os.Chmod(s.dir, 0o755))
}

// Start starts the server again after Stop, with the same mail and ports.
func (s *IMAP) Start() {
	s.t.Helper()
	s.process = exec.Command(s.program, "-F", "-c", filepath.Join(s.dir, "dovecot.conf")) //nolint:noctx // Stop ends it in order
	s.process.Stderr = os.Stderr
	s.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.must(s.process.Start())

	Until(s.t, "dovecot to greet", func() bool {
		client, err := imapclient.DialInsecure(fmt.Sprint("127.0.0.1:", s.PlainPort), nil)
		if err != nil {
			return false
		}
		defer client.Close()
		return client.WaitGreeting() == nil
	})
}

// Stop takes the server down.
func (s *IMAP) Stop() {
	if s.process == nil {
		return
	}
	_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL) // its own group; an orderly stop takes seconds
	_ = s.process.Wait()
	s.process = nil
	_ = os.RemoveAll(filepath.Join(s.dir, "run"))
}

// Config is a value for a job's input.imap. more has further keys, such as "since: 30d".
// The home's .env must have Env.
func (s *IMAP) Config(more ...string) string {
	keys := fmt.Sprintf("host: 127.0.0.1, port: %d, ca_file: %q, username: %s, password_env: IMAP_PASSWORD", s.Port, s.CAFile, IMAPUser)
	return "{" + strings.Join(append([]string{keys}, more...), ", ") + "}"
}

// Env is the line of .env that Config needs.
func (s *IMAP) Env() string { return "IMAP_PASSWORD=" + IMAPPassword + "\n" }

// session signs in as a mail program would.
func (s *IMAP) session(use func(*imapclient.Client) error) {
	s.t.Helper()
	certificate, err := os.ReadFile(s.CAFile)
	s.must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)

	client, err := imapclient.DialTLS(fmt.Sprint("127.0.0.1:", s.Port), &imapclient.Options{TLSConfig: &tls.Config{RootCAs: roots}})
	s.must(err)
	defer client.Close()
	s.must(client.Login(IMAPUser, IMAPPassword).Wait())
	s.must(use(client))
	s.must(client.Logout().Wait())
}

// Deliver puts a mail into INBOX, as if it had arrived at that time. Dovecot takes a
// time in the future as now.
func (s *IMAP) Deliver(arrived time.Time, mail string) {
	s.t.Helper()
	mail = strings.ReplaceAll(strings.ReplaceAll(mail, "\r\n", "\n"), "\n", "\r\n")
	s.session(func(client *imapclient.Client) error {
		command := client.Append("INBOX", int64(len(mail)), &imap.AppendOptions{Time: arrived})
		if _, err := command.Write([]byte(mail)); err != nil {
			return err
		}
		if err := command.Close(); err != nil {
			return err
		}
		_, err := command.Wait()
		return err
	})
}

// Flags lists the flags of each mail in INBOX, oldest first. A mail that no program
// has touched has only \Recent.
func (s *IMAP) Flags() (flags []string) {
	s.t.Helper()
	s.session(func(client *imapclient.Client) error {
		if _, err := client.Select("INBOX", &imap.SelectOptions{ReadOnly: true}).Wait(); err != nil {
			return err
		}
		messages, err := client.Fetch(imap.SeqSet{{Start: 1, Stop: 0}}, &imap.FetchOptions{Flags: true}).Collect()
		for _, message := range messages {
			flags = append(flags, strings.Trim(fmt.Sprint(message.Flags), "[]"))
		}
		return err
	})
	return flags
}

// Renumber gives INBOX a new UIDVALIDITY and new UIDs, as a move to another server
// does. With resetDates, every mail also seems to have arrived just now.
func (s *IMAP) Renumber(resetDates bool) {
	s.t.Helper()
	s.Stop()

	// Dovecot keeps its dovecot-uidvalidity files, and so picks a number that it has not used.
	for _, pattern := range []string{"dovecot-uidlist", "dovecot*.index*"} {
		files, _ := filepath.Glob(filepath.Join(s.dir, "mail", pattern))
		for _, file := range files {
			s.must(os.Remove(file))
		}
	}
	if resetDates {
		mails, _ := filepath.Glob(filepath.Join(s.dir, "mail", "[cn][ue][rw]", "*"))
		for _, mail := range mails {
			s.must(os.Chtimes(mail, time.Now(), time.Now()))
		}
	}
	s.Start()
}
