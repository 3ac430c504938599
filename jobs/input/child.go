package input

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/nightjar-cron/nightjar/jobs/internal/bounded"
)

// Every parser runs in a child process, behind the two tasks in this file. A new
// format needs nothing more to be bounded.

func init() { bounded.Serve(runTask) }

// The first argument of a request.
const (
	taskFile = "file" // then the rest of a fileTask; the file comes with it
	taskPage = "page" // then the content type, the body and the most bytes of text
)

// The first part of a reply about a file.
const (
	replyFound  = "found"  // then Detected, as JSON
	replyDamage = "damage" // then the error's text
	replyShape  = "shape"  // then the type, the path and the names of the items that follow
	replyItem   = "item"   // then the line and the values
)

// An item with more fields than this loses its empty ones. Otherwise one wide row
// would make every other row of its table as large.
const manyFields = 1024

type replyFunc = func(parts ...string) error

func runTask(args []string, file *os.File, reply replyFunc) error {
	if args[0] == taskPage {
		return parsePage(args[1:], reply)
	}
	return parseFile(args, file, reply)
}

// fileTask is a request to read a file.
type fileTask struct {
	Path            string // for items and messages
	Name            string // whose extension hints at the format
	Options         Options
	Scratch         string
	SkipAttachments bool
}

func (t fileTask) args() []string {
	return []string{taskFile, t.Path, t.Name, t.Options.Encoding, t.Options.Separator, t.Scratch, strconv.FormatBool(t.SkipAttachments)}
}

// parseFile takes what fileTask.args returns.
func parseFile(args []string, file *os.File, reply replyFunc) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}

	path := args[1]
	src := &source{path: path, name: args[2], found: &Detected{}}
	src.setContent(file, info.Size())
	src.settings = settings{
		options:         Options{Encoding: args[3], Separator: args[4]},
		scratch:         args[5],
		skipAttachments: args[6] == "true",
	}
	out := &replies{send: reply}

	items, err := src.check()
	if err != nil {
		known := Detected{Format: src.found.Format, Encoding: src.found.Encoding}
		return errors.Join(out.found(known), out.damage(located(path, err)))
	}
	if err := out.found(*src.found); err != nil {
		return err
	}
	if err := items(out.item); err != nil {
		return out.damage(located(path, err))
	}
	return nil
}

// replies sends what the child makes of a file.
type replies struct {
	send  replyFunc
	shape Item     // of the last item
	parts []string // used again for each item
}

func (r *replies) found(detected Detected) error {
	encoded, err := json.Marshal(detected)
	if err != nil {
		return err
	}
	return r.send(replyFound, string(encoded))
}

func (r *replies) damage(err error) error {
	return r.send(replyDamage, err.Error())
}

func (r *replies) item(item Item) error {
	if len(item.Names) > manyFields {
		item.Names = slices.DeleteFunc(slices.Clone(item.Names), func(name string) bool { return item.Fields[name] == "" })
	}

	if item.Type != r.shape.Type || item.Path != r.shape.Path || !slices.Equal(item.Names, r.shape.Names) {
		r.shape = item
		if err := r.send(append([]string{replyShape, item.Type, item.Path}, item.Names...)...); err != nil {
			return err
		}
	}

	r.parts = append(r.parts[:0], replyItem, strconv.Itoa(item.Line))
	for _, name := range item.Names {
		r.parts = append(r.parts, item.Fields[name])
	}
	return r.send(r.parts...)
}
