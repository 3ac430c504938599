// Package mailbox reads one IMAP folder, and changes nothing in it: not even the
// flags that say which mail is new or was seen.
package mailbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/nightjar-cron/nightjar/approval/channel/bearer"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// MaxMail is how much of one mail is fetched, in bytes.
const MaxMail = 48 << 20

// Config says where a folder is, and how to sign in.
type Config struct {
	Address  string      // host:port
	TLS      *tls.Config // nil for none
	StartTLS bool        // the connection starts without it
	Folder   string

	Username string
	Password string
	// Token, if set, takes the password's place. rejected is a token that the server refused.
	Token func(ctx context.Context, rejected string) (string, error)
}

// Folder is an open folder. Its methods fail once the context given to Open has ended.
type Folder struct {
	// Validity changes when the server has given the mails new UIDs.
	Validity uint32
	// Mails is how many the folder holds.
	Mails int

	conn   *guardedConn
	client *imapclient.Client
}

// Mail is a fetched mail.
type Mail struct {
	Arrived time.Time
	Raw     []byte // cut at MaxMail
}

// Open signs in and opens the folder. Its errors name the repair.
func Open(ctx context.Context, cfg Config) (*Folder, error) {
	conn, err := dial(ctx, cfg.Address)
	if err != nil {
		return nil, fmt.Errorf("%w; check host and port, and that the server is up", err)
	}

	f := &Folder{conn: conn}
	err = conn.step(func() error { return f.greet(cfg) })
	if err == nil {
		err = f.signIn(ctx, cfg)
	}
	if err == nil {
		err = conn.step(func() error { return f.examine(cfg.Folder) })
	}
	if err != nil {
		f.drop()
		return nil, err
	}
	return f, nil
}

func (f *Folder) greet(cfg Config) (err error) {
	switch {
	case cfg.TLS == nil:
		f.client = imapclient.New(f.conn, nil)
	case cfg.StartTLS:
		f.client, err = imapclient.NewStartTLS(f.conn, &imapclient.Options{TLSConfig: cfg.TLS})
	default:
		secure := tls.Client(f.conn, cfg.TLS)
		err = secure.Handshake() //nolint:noctx // the connection closes with the context
		if err == nil {
			f.client = imapclient.New(secure, nil)
		}
	}
	if err == nil {
		err = f.client.WaitGreeting()
	}

	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; check host, or name its authority in ca_file", err)
	}
	if err != nil {
		return fmt.Errorf("the server does not greet as expected (%w); check port and tls", err)
	}
	return nil
}

func (f *Folder) signIn(ctx context.Context, cfg Config) error {
	if cfg.Token == nil {
		err := f.conn.step(func() error { return f.client.Login(cfg.Username, cfg.Password).Wait() })
		return explainRefusal(err, "check username and the password, or use oauth if the provider takes no passwords")
	}

	// A token can be revoked before it expires, so a refused one is renewed once.
	var token string
	var err error
	for range 2 {
		token, err = cfg.Token(ctx, token)
		if err != nil {
			return err
		}

		err = f.conn.step(func() error {
			mechanism := bearer.SASL(f.client.Caps().AuthMechanisms(), cfg.Username, token)
			if mechanism == nil {
				return errors.New("the server offers neither XOAUTH2 nor OAUTHBEARER; use password_env")
			}
			return f.client.Authenticate(mechanism)
		})
		if _, refused := errors.AsType[*imap.Error](err); !refused {
			break
		}
	}
	return explainRefusal(err, "check username and the login's scopes, and run nightjar oauth login again")
}

func explainRefusal(err error, repair string) error {
	refusal, refused := errors.AsType[*imap.Error](err)
	if !refused {
		return err
	}
	if refusal.Code == imap.ResponseCodeUnavailable {
		repair = "the next run tries again"
	}
	return fmt.Errorf("the server refused the sign-in (%.200s); %s", refusal.Text, repair)
}

func (f *Folder) examine(name string) error {
	selected, err := f.client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
	if refusal, refused := errors.AsType[*imap.Error](err); refused {
		return fmt.Errorf("the folder %q cannot be opened (%.200s); %s", name, refusal.Text, strict.Suggest(name, f.folderNames()))
	}
	if err != nil {
		return err
	}

	f.Validity = selected.UIDValidity
	f.Mails = int(selected.NumMessages)
	return nil
}

func (f *Folder) folderNames() []string {
	folders, _ := f.client.List("", "*", nil).Collect() // they only improve a message
	var names []string
	for _, folder := range folders {
		names = append(names, folder.Mailbox)
	}
	return names
}

// Query picks mails. The server compares only days, in its own zone.
type Query struct {
	After        uint32 // a UID
	ArrivedSince time.Time
	SentSince    time.Time // by the Date header
}

// Search returns the UIDs of the mails that a query picks, oldest first. It leaves
// out those that are marked as deleted.
func (f *Folder) Search(q Query) ([]uint32, error) {
	if f.Mails == 0 {
		return nil, nil // some servers refuse a range in an empty folder
	}

	criteria := &imap.SearchCriteria{
		UID:       []imap.UIDSet{{{Start: imap.UID(q.After + 1), Stop: 0}}}, // 0 is "*"
		Since:     q.ArrivedSince,
		SentSince: q.SentSince,
		NotFlag:   []imap.Flag{imap.FlagDeleted},
	}
	var uids []uint32
	err := f.conn.step(func() error {
		found, err := f.client.UIDSearch(criteria, nil).Wait()
		if err != nil {
			return err
		}

		set, _ := found.All.(imap.UIDSet)
		for _, span := range set {
			// A range up to "*" always holds the last mail, even if that is before its start.
			for uid := max(uint32(span.Start), q.After+1); uid <= uint32(span.Stop) && len(uids) < maxSearch; uid++ {
				uids = append(uids, uid)
			}
		}
		return nil
	})
	slices.Sort(uids)
	return uids, err
}

// maxSearch bounds the memory that a server's answer can take.
const maxSearch = 5_000_000

// Fetch returns a mail. found is false if it was deleted meanwhile.
func (f *Folder) Fetch(uid uint32) (mail Mail, found bool, err error) {
	whole := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: MaxMail}}
	options := &imap.FetchOptions{UID: true, InternalDate: true, BodySection: []*imap.FetchItemBodySection{whole}}

	err = f.conn.step(func() error {
		messages, err := f.client.Fetch(imap.UIDSetNum(imap.UID(uid)), options).Collect()
		for _, message := range messages {
			if len(message.BodySection) > 0 && len(message.BodySection[0].Bytes) > 0 {
				mail = Mail{Arrived: message.InternalDate, Raw: message.BodySection[0].Bytes}
				found = true
			}
		}
		return err
	})
	if refusal, refused := errors.AsType[*imap.Error](err); refused && strings.EqualFold(string(refusal.Code), "EXPUNGEISSUED") {
		return Mail{}, false, nil
	}
	return mail, found, err
}

// Close signs out.
func (f *Folder) Close() {
	_ = f.conn.step(func() error { return f.client.Logout().Wait() }) // nothing depends on its answer
	f.drop()
}

func (f *Folder) drop() {
	f.conn.Close()
	if f.client != nil {
		f.client.Close()
	}
}

func dial(ctx context.Context, address string) (*guardedConn, error) {
	dialer := net.Dialer{Timeout: maxSilence}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return guard(ctx, conn), nil
}
