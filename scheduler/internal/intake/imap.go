package intake

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake/mailbox"
)

const (
	// One run fetches this many mails, for this long. The rest wait for the next.
	maxMails    = 2000
	maxMailTime = 10 * time.Minute

	maxHeaderBytes = 64 << 10
	day            = 24 * time.Hour
)

// imapSource is the folder that input.imap names.
type imapSource struct {
	Intake
	box jobs.Mailbox
}

func imapSources(in Intake) ([]Source, error) {
	if in.Job.Input.IMAP.Host == "" {
		return nil, nil
	}
	return []Source{imapSource{Intake: in, box: in.Job.Input.IMAP}}, nil
}

func (s imapSource) Name() string {
	return "imap://" + s.box.Username + "@" + s.box.Host + "/" + s.box.Folder
}

// imapMark is how far a folder has been read.
type imapMark struct {
	Validity uint32 `json:"validity"`
	Last     uint32 `json:"last"` // the UID of the last mail that was read

	// Mail up to the UID Backlog was in the folder before it was first read under
	// this Validity. Of that, only what came since Start is wanted.
	Backlog uint32        `json:"backlog"`
	Start   time.Time     `json:"start"`
	Since   time.Duration `json:"since"` // the setting that Start came from

	// HadOlder says that the folder held mail from before Start. If none is left after
	// a change of Validity, a move has reset the dates of arrival, and BySent is set.
	HadOlder bool `json:"had_older,omitempty"`
	BySent   bool `json:"by_sent,omitempty"`
}

func (s imapSource) Read(ctx context.Context, stored string, yield func(input.Item) error) (reading Reading, err error) {
	defer func() {
		if err != nil && !errors.Is(err, errEnough) {
			err = fmt.Errorf("%s: %w", s.Name(), err)
		}
	}()

	folder, err := s.open(ctx)
	if err != nil {
		return reading, err
	}
	defer folder.Close()

	var mark imapMark
	_ = json.Unmarshal([]byte(stored), &mark) // it is empty the first time
	if folder.Validity != mark.Validity || s.box.Since > mark.Since || mark.Start.IsZero() {
		mark, err = s.startOver(folder, mark)
		if err != nil {
			return reading, err
		}
	}
	uids, err := mark.unread(folder)
	if err != nil {
		return reading, err
	}

	deadline := time.Now().Add(maxMailTime)
	for i, uid := range uids {
		if i == maxMails || time.Now().After(deadline) {
			reading.More = true
			reading.Warnings = append(reading.Warnings, fmt.Sprintf("%s: %s for the next run", s.Name(), english.Plural(len(uids)-i, "more mail waits", "more mails wait")))
			break
		}

		mail, found, err := folder.Fetch(uid)
		if err != nil {
			return reading, err
		}
		isOld := uid <= mark.Backlog && mail.Arrived.Before(mark.Start)
		if found && !isOld {
			if err := s.readMail(ctx, uid, mail.Raw, &reading, yield); err != nil {
				return reading, err
			}
		}
		mark.Last = uid
	}

	encoded, err := json.Marshal(mark)
	reading.Mark = string(encoded)
	return reading, err
}

// startOver returns the mark with which the whole folder is looked at again: the first
// time, when its UIDs have changed, and when since has grown. Mail that comes twice
// that way has the same key, and so is not done twice.
func (s imapSource) startOver(folder *mailbox.Folder, before imapMark) (imapMark, error) {
	mark := imapMark{Validity: folder.Validity, Start: before.Start, Since: before.Since}
	if mark.Start.IsZero() || s.box.Since > mark.Since {
		start := s.Set.Ledger.Clock().Now().Add(-s.box.Since).UTC().Truncate(time.Second)
		if mark.Start.IsZero() || start.Before(mark.Start) {
			mark.Start = start
		}
		mark.Since = s.box.Since
	}

	all, err := folder.Search(mailbox.Query{})
	if err != nil || len(all) == 0 {
		return mark, err
	}
	recent, err := folder.Search(mailbox.Query{ArrivedSince: mark.Start.Add(-day)})

	mark.Backlog = all[len(all)-1]
	hasOlder := len(recent) < len(all)
	mark.BySent = before.HadOlder && !hasOlder && mark.Start.Equal(before.Start)
	mark.HadOlder = hasOlder || mark.BySent
	return mark, err
}

// unread returns the UIDs to fetch, oldest first. It moves Last past a backlog that holds nothing wanted.
func (m *imapMark) unread(folder *mailbox.Folder) ([]uint32, error) {
	var backlog []uint32
	if m.Last < m.Backlog {
		// The server compares days in its own zone, so ask for a day more.
		query := mailbox.Query{After: m.Last, ArrivedSince: m.Start.Add(-day)}
		if m.BySent {
			query.SentSince = m.Start.Add(-day)
		}
		found, err := folder.Search(query)
		if err != nil {
			return nil, err
		}
		backlog = slices.DeleteFunc(found, func(uid uint32) bool { return uid > m.Backlog })
	}
	if len(backlog) == 0 {
		m.Last = max(m.Last, m.Backlog)
	}

	later, err := folder.Search(mailbox.Query{After: max(m.Last, m.Backlog)})
	return append(backlog, later...), err
}

// readMail yields one mail. One that cannot be read must not hold up those after it,
// and must not be lost either, so it becomes an item of its headers that says so.
func (s imapSource) readMail(ctx context.Context, uid uint32, raw []byte, reading *Reading, yield func(input.Item) error) error {
	place := fmt.Sprintf("%s:%d", s.Name(), uid)
	var items []input.Item
	parse := func(data []byte) (input.Detected, error) {
		items = nil
		content := input.Content{Path: place, Ext: ".eml", Data: data, Options: readerOptions(s.Job)}
		return input.ReadContent(ctx, content, func(item input.Item) error {
			items = append(items, item)
			return nil
		})
	}

	// The first line makes sure that the bytes are taken for a mail, whatever they start with.
	const firstLine = "X-Source: imap\r\n"
	detected, unreadable := parse(append([]byte(firstLine), raw...))
	if unreadable != nil {
		header, _, _ := bytes.Cut(raw[:min(len(raw), maxHeaderBytes)], []byte("\r\n\r\n"))
		var err error
		detected, err = parse(append([]byte(firstLine+"Content-Type: text/plain\r\n"), header...))
		if err != nil {
			return err // the reader fails, and not this mail
		}
		detected.Warnings = append(detected.Warnings, unreadable.Error()+" (it became an item with only its headers)")
	}
	reading.add(detected)

	for _, item := range items {
		item.Path = s.Name()
		item.Line = int(uid)
		if unreadable != nil {
			item.Names = append(slices.Clip(item.Names), "unread")
			item.Fields["unread"] = "the mail's text and attachments could not be read; open it in the mailbox"
		}
		if err := yield(item); err != nil {
			return err
		}
	}
	return nil
}

func (s imapSource) open(ctx context.Context) (*mailbox.Folder, error) {
	cfg := mailbox.Config{
		Address:  net.JoinHostPort(s.box.Host, strconv.Itoa(s.box.Port)),
		StartTLS: s.box.TLS == "starttls",
		Folder:   s.box.Folder,
		Username: s.box.Username,
		Token:    s.tokenSource(s.box.OAuth),
	}
	if cfg.Token == nil {
		cfg.Password = s.Set.Getenv(s.box.PasswordEnv)
		if cfg.Password == "" {
			return nil, fmt.Errorf("the variable %[1]s is not set; add %[1]s=... to .env", s.box.PasswordEnv)
		}
	}

	if s.box.TLS != "none" {
		cfg.TLS = &tls.Config{ServerName: s.box.Host}
	}
	if path := s.box.CAFile; path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Set.Home, path)
		}
		certificates, _ := os.ReadFile(path) // a missing file holds none
		cfg.TLS.RootCAs = x509.NewCertPool()
		if !cfg.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("ca_file %s cannot be read as PEM certificates; check the path", path)
		}
	}
	return mailbox.Open(ctx, cfg)
}

func (s imapSource) try(ctx context.Context) (string, error) {
	folder, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	defer folder.Close()
	return "signs in, and the folder holds " + english.Plural(folder.Mails, "mail", ""), nil
}
