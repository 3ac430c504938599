package intake

import (
	"context"
	"errors"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// errEnough stops the reading of a source once a sample is full.
var errEnough = errors.New("enough")

// Sample returns the first few items that a run would do, as that run would have
// them, and what is wrong with the sources that it could not read. It records nothing.
func (in Intake) Sample(ctx context.Context, size int) (items []ledger.Item, faults []string, err error) {
	sources, err := in.sources()
	if err != nil {
		return nil, nil, err
	}

	in.format1 = &format1Items{Intake: in}
	items, err = ledger.Read(in.Set.Ledger, func(r *ledger.Reader) []ledger.Item {
		items := slices.Collect(r.Items(ledger.ItemQuery{Job: in.Job.Name, Status: []jobs.ItemStatus{jobs.ItemPending}, Limit: size}))
		failed := slices.Collect(r.Items(ledger.ItemQuery{Job: in.Job.Name, Status: []jobs.ItemStatus{jobs.ItemFailed}, Limit: size}))
		cursors := r.Cursors(in.Job.Name)
		in.warnAtTerminal(missingFolders(in.Job, cursors))

		add := func(found Found) error {
			if len(items) == size {
				return errEnough
			}
			it, due := in.wouldDo(r, found)
			if due && !hasKey(items, it.Key) {
				items = append(items, it)
			}
			return nil
		}
		full := false
		for _, source := range sources {
			// Every server is asked, even once the sample is full, so that one which is down shows.
			_, isRemote := source.(remote)
			if full && !isRemote {
				continue
			}

			_, err := in.read(ctx, source, cursors[source.Name()].Mark, add)
			switch {
			case errors.Is(err, errEnough):
				full = true
			case errors.Is(err, input.ErrBusy):
				in.Set.Tell("warn", err.Error())
			case err != nil:
				in.Set.Tell("warn", err.Error())
				faults = append(faults, err.Error())
			}
		}

		// An unchanged source yields nothing, though a run would try its failed items again.
		for _, it := range failed {
			if len(items) < size && !it.Parked && !hasKey(items, it.Key) {
				items = append(items, it)
			}
		}
		return items
	})
	return items, faults, err
}

func hasKey(items []ledger.Item, key string) bool {
	return slices.ContainsFunc(items, func(it ledger.Item) bool { return it.Key == key })
}

// wouldDo returns the item that a row would become, and whether a run would do it.
func (in Intake) wouldDo(r *ledger.Reader, found Found) (ledger.Item, bool) {
	it, known := r.Item(in.Job.Name, found.Key)
	if !known {
		return in.newItem(r, found), !in.knownByPlaceholder(r, found)
	}

	if found.Reread || found.Superseded {
		return it, false
	}

	rules := in.Job.Input
	version := rules.Version(found.Input.Fields)
	changed := version != "" && version != rules.Version(it.Fields) && !r.HasVersion(it.Job, it.Key, version)
	if changed {
		it.Input = in.following(r, it, ledger.Version{Source: found.Source, Input: found.Input}, !unfinished(it))
	} else {
		it.Input = corrected(it, found, rules)
	}
	it.Fields = it.Input.Fields
	return it, changed || it.Status == jobs.ItemFailed && !it.Parked
}
