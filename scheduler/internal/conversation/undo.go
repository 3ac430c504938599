package conversation

import (
	"path/filepath"
	"slices"

	"github.com/nightjar-cron/nightjar/agent/tools"
)

// startUndo gets ready to record what the agent changes. Nothing is copied before it first writes.
func (f *Factory) startUndo() {
	writes := func(name string) bool { return tools.TraitsOf(name).WritesFiles }
	if f.Dry || !f.Job.Undo || f.Job.NoAgent || !slices.ContainsFunc(f.Job.Tools, writes) {
		return
	}

	// This run's work must not be taken for that of an earlier one that was killed.
	f.Set.SealKilledRuns()
	f.changes = f.Set.Undo().Recorder(f.Job.Name, f.Run, f.Job.Workdir)
}

func (f *Factory) endUndo() {
	if f.changes != nil {
		f.Set.ReportChanges(f.changes.Close())
		f.Set.PruneUndo()
	}
}

// watchItem records an item's folder for its whole conversation, since the attempt
// itself replaces what an earlier one left there.
func (c *Conversation) watchItem() (done func()) {
	if c.changes == nil || c.task.Item == nil {
		return func() {}
	}
	return c.changes.Watch(filepath.Join("out", c.task.Item.ID))
}

// watchWorkdir records the workdir until done is called. An item cannot write there.
func (c *Conversation) watchWorkdir() (done func()) {
	if c.changes == nil || c.task.Item != nil {
		return func() {}
	}
	return c.changes.Watch(".")
}
