package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
)

const (
	maxUpload     = 32 << 20
	uploadTimeout = 5 * time.Minute
	previewItems  = 10
)

// upload says what a file holds, and where it is or would be saved.
type upload struct {
	Path     string              `json:"path"` // in the workdir
	Format   string              `json:"format"`
	Count    int                 `json:"count"`
	Warnings []string            `json:"warnings"`
	Fields   []string            `json:"fields"`
	Items    []map[string]string `json:"items"` // the first few
}

// uploadFile adds the body to a job's input files. It is first read in a scratch folder,
// exactly as a run would read it, so a file that a run would refuse or miss is never saved.
func (c *call) uploadFile() error {
	name := c.query.Get("name")
	previewOnly := c.flag("preview")
	if c.paramErr != nil {
		return c.paramErr
	}
	if name == "" || len(name) > 200 || name[0] == '.' || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return refuse(http.StatusBadRequest, "name %q is no plain file name; give one such as leads.csv", name)
	}
	info, err := c.s.Jobs().Get(c.r.PathValue("name"))
	if err != nil {
		return err
	}

	scratch, err := os.MkdirTemp("", "nightjar-upload-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	file, err := placeInScratch(scratch, info.Job, name)
	if err != nil {
		return err
	}
	copyPath := filepath.Join(scratch, file)
	if err := c.receive(copyPath); err != nil {
		return err
	}

	result, err := c.readUpload(scratch, info.Job, file)
	if err != nil || previewOnly {
		return c.ok(result, err)
	}
	return c.json(http.StatusCreated, result, saveInWorkdir(info.Job.Workdir, file, copyPath))
}

// inputFolders lists the folders in the workdir that a job's globs read from.
func inputFolders(job *jobs.Job) []string {
	var folders []string
	for _, glob := range job.Input.Files {
		segments := strings.Split(path.Clean(glob), "/")
		firstWild := slices.IndexFunc(segments, func(segment string) bool { return strings.ContainsAny(segment, `*?[{\`) })
		namesOneFile := firstWild < 0 && path.Ext(path.Clean(glob)) != ""
		if firstWild >= 0 {
			segments = segments[:firstWild]
		}
		if filepath.IsLocal(glob) && !namesOneFile {
			folders = append(folders, path.Join(".", path.Join(segments...)))
		}
	}
	return folders
}

// placeInScratch finds a path that is free in the workdir and that the job reads, and
// makes an empty file at that path in scratch.
func placeInScratch(scratch string, job *jobs.Job, name string) (string, error) {
	folders := inputFolders(job)
	if len(folders) == 0 {
		return "", refuse(http.StatusBadRequest, "%s reads no folder in its workdir; give it input.files, such as inbox/*", job.Name)
	}

	for _, folder := range folders {
		file := freePath(job.Workdir, folder, name)
		if err := os.MkdirAll(filepath.Join(scratch, folder), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(scratch, file), nil, 0o600); err != nil {
			return "", err
		}
		if _, found := listed(scratch, job, file); found {
			return file, nil
		}
	}
	return "", refuse(http.StatusBadRequest, "%s would not read a file named %q; it reads %s", job.Name, name, strings.Join(job.Input.Files, ", "))
}

// freePath numbers a name that is taken: leads.csv, leads-2.csv, and so on.
func freePath(workdir, folder, name string) string {
	extension := path.Ext(name)
	file := path.Join(folder, name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(filepath.Join(workdir, file)); err != nil {
			return file
		}
		file = path.Join(folder, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, extension), n, extension))
	}
}

// listed returns the file at a path in scratch, if the job's globs match it.
func listed(scratch string, job *jobs.Job, file string) (input.File, bool) {
	local := slices.DeleteFunc(slices.Clone(job.Input.Files), func(glob string) bool { return !filepath.IsLocal(glob) })
	all, _ := input.List(scratch, local) // the globs were checked when the job was loaded
	i := slices.IndexFunc(all, func(f input.File) bool { return f.Path == file })
	if i < 0 {
		return input.File{}, false
	}
	return all[i], true
}

// receive writes the request's body to a file.
func (c *call) receive(name string) error {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the file is larger than %d MiB; copy it to the job's folder instead", maxUpload>>20)
	if c.r.ContentLength > maxUpload {
		return tooLarge
	}
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(uploadTimeout)) // without them, the usual timeouts hold
	_ = control.SetWriteDeadline(time.Now().Add(2 * uploadTimeout))

	f, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, http.MaxBytesReader(c.w, c.r.Body, maxUpload))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		err = tooLarge
	}
	return errors.Join(err, f.Close())
}

func (c *call) readUpload(scratch string, job *jobs.Job, name string) (upload, error) {
	file, _ := listed(scratch, job, name)
	result := upload{Path: name, Items: []map[string]string{}}
	detected, err := input.ReadContext(c.r.Context(), file, func(item input.Item) error {
		if len(result.Items) < previewItems {
			result.Items = append(result.Items, item.Fields)
		}
		return nil
	})
	if err != nil {
		return result, refuse(http.StatusBadRequest, "%w", err)
	}

	result.Format = detected.Format
	result.Count = detected.Items
	result.Fields = orEmpty(detected.Fields)
	result.Warnings = orEmpty(detected.Warnings)
	return result, nil
}

// saveInWorkdir copies source to a new file, which no run can see half written. An agent
// may have left links in the workdir, so none is followed out of it.
func saveInWorkdir(workdir, file, source string) error {
	if err := os.MkdirAll(workdir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(workdir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(file), 0o750); err != nil {
		return err
	}

	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	hidden := path.Join(path.Dir(file), ".upload-"+rand.Text())
	to, err := root.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(hidden) }() // no run reads a hidden file that is left

	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Sync(), to.Close()); err != nil {
		return err
	}
	err = root.Link(hidden, file)
	if errors.Is(err, fs.ErrExist) {
		return refuse(http.StatusConflict, "%s has just been added by someone else; send yours again", file)
	}
	return err
}
