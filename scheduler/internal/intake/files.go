package intake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// fileSource is one file that input.files matches.
type fileSource struct {
	job  *jobs.Job
	file input.File
}

// fileSources leaves out what the job itself writes.
func fileSources(in Intake) ([]Source, error) {
	job := in.Job
	files, err := input.List(job.Workdir, job.Input.Files)

	var sources []Source
	for _, file := range files {
		path := job.Path(file.Path)
		isTable := job.Result.Table != "" && table.Owns(job.Path(job.Result.Table), path)
		if !isTable && !process.Within(path, job.Path("out")) {
			file.Options = readerOptions(job)
			sources = append(sources, fileSource{job, file})
		}
	}
	return sources, err
}

func (s fileSource) Name() string { return s.file.Path }

func (s fileSource) Read(ctx context.Context, mark string, yield func(input.Item) error) (Reading, error) {
	// Another key or watch makes other items of the same bytes. Ledger format 1 has only this part.
	stamp := fmt.Sprint(s.file.Size, s.file.ModTime.UnixNano(), s.job.Input.Key, s.job.Input.Watch)
	if s.file.Options != (input.Options{}) {
		stamp += fmt.Sprint(" ", s.file.Options)
	}
	// A copy can keep a file's size and time, but not the time of its last change.
	var status unix.Stat_t
	_ = unix.Stat(s.job.Path(s.file.Path), &status) // the reader reports a file that is gone
	current := fmt.Sprint(stamp, " ", status.Ctim.Nano())

	if mark == current || mark == stamp {
		return Reading{Mark: current, Unchanged: true}, nil
	}
	detected, err := input.ReadContext(ctx, s.file, yield)
	return Reading{Mark: current, Fields: detected.Fields, Warnings: detected.Warnings}, err
}

func (s fileSource) checkWhole() error {
	info, err := os.Stat(s.job.Path(s.file.Path))
	if err != nil || info.Size() != s.file.Size || !info.ModTime().Equal(s.file.ModTime) {
		return fmt.Errorf("%s: %w", s.file.Path, input.ErrBusy)
	}
	return nil
}

// absentFolders lists the folders that input.files looks in and that do not exist.
func absentFolders(job *jobs.Job) (absent []string, all bool) {
	all = true
	for _, glob := range job.Input.Files {
		fixed := glob
		if wildcard := strings.IndexAny(glob, `*?[{\`); wildcard >= 0 {
			fixed = glob[:wildcard] + "x"
		}

		folder := filepath.Dir(fixed)
		if _, err := os.Stat(job.Path(folder)); !errors.Is(err, fs.ErrNotExist) {
			all = false
		} else if !slices.Contains(absent, folder) {
			absent = append(absent, folder)
		}
	}
	return absent, all
}

func inFolder(job *jobs.Job, path, folder string) bool {
	return process.Within(job.Path(path), job.Path(folder))
}

func inMissingFolder(job *jobs.Job, path string) bool {
	absent, _ := absentFolders(job)
	return slices.ContainsFunc(absent, func(folder string) bool { return inFolder(job, path, folder) })
}

// missingFolders has a notice for each folder that once held input and is gone. One
// that never did counts only if the job has nowhere else to look.
func missingFolders(job *jobs.Job, cursors map[string]ledger.Cursor) []ledger.Notice {
	absent, all := absentFolders(job)

	var notices []ledger.Notice
	for _, folder := range absent {
		heldInput := false
		for path := range cursors {
			heldInput = heldInput || inFolder(job, path, folder)
		}
		if heldInput || all && !job.Input.BeyondFiles() {
			text := fmt.Sprintf("the folder %s does not exist, so nothing can arrive there; make it, or change input.files", job.Path(folder))
			notices = append(notices, ledger.Notice{Subject: folder, Text: text})
		}
	}
	return notices
}
