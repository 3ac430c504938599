package intake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
)

// maxWarnings bounds what one reading of a server says.
const maxWarnings = 20

// remote is a source on a server.
type remote interface {
	Source
	// try reads as little as shows that the source works, and says what it found.
	try(ctx context.Context) (detail string, err error)
}

// Trial is the outcome of trying one source.
type Trial struct {
	Source string
	Detail string
	Err    error
	// Warning is set for an input folder that does not exist.
	Warning string
}

// Try asks each of the job's servers for its items, looks for its folders, and records nothing.
func (in Intake) Try(ctx context.Context) ([]Trial, error) {
	sources, err := in.sources()
	sources = slices.DeleteFunc(sources, func(source Source) bool {
		_, isRemote := source.(remote)
		return !isRemote
	})

	// Side by side, so that a server which is silent uses up only its own time.
	trials := make([]Trial, len(sources))
	var tries sync.WaitGroup
	for i, source := range sources {
		tries.Go(func() {
			detail, err := source.(remote).try(ctx)
			trials[i] = Trial{Source: source.Name(), Detail: detail, Err: err}
		})
	}
	tries.Wait()

	for _, missing := range missingFolders(in.Job, nil) {
		trials = append(trials, Trial{Source: missing.Subject, Warning: missing.Text})
	}
	return trials, err
}

func readerOptions(job *jobs.Job) input.Options {
	return input.Options{Encoding: job.Input.Encoding, Separator: job.Input.Separator}
}

// tokenSource is nil for a source that names no login.
func (in Intake) tokenSource(login string) func(context.Context, string) (string, error) {
	if login == "" {
		return nil
	}
	return func(ctx context.Context, rejected string) (string, error) {
		return in.Set.Logins.Token(ctx, login, rejected)
	}
}

// addressName is how an address stands in the ledger, in logs and before the model.
// A query may hold a key, so only a short hash of it tells two addresses apart.
func (in Intake) addressName(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "an address that cannot be read"
	}

	name := in.Set.Logs.Redact(u.Scheme + "://" + u.Host + u.EscapedPath())
	if u.RawQuery != "" || name != u.Scheme+"://"+u.Host+u.EscapedPath() {
		name += fmt.Sprintf("#%.3x", sha256.Sum256([]byte(u.RequestURI())))
	}
	return name
}

// add takes in what the reader said of one mail or page.
func (r *Reading) add(detected input.Detected) {
	for _, name := range detected.Fields {
		if !slices.Contains(r.Fields, name) {
			r.Fields = append(r.Fields, name)
		}
	}
	for _, warning := range detected.Warnings {
		if len(r.Warnings) < maxWarnings && !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}
