package input

import (
	"errors"
	"fmt"
)

var (
	errBinary = errors.New("not a format that can be read; export it as CSV, XLSX, JSON, PDF or text")
	// errEnough ends a stream early, and is no failure.
	errEnough = errors.New("enough was read")
)

// fault is what is wrong with a file, and where. The parsers leave its path to located.
type fault struct {
	path  string
	line  int
	cause error
}

func (f *fault) Error() string { return place(f.path, f.line) + f.cause.Error() }
func (f *fault) Unwrap() error { return f.cause }

func faultf(line int, format string, args ...any) error {
	return &fault{line: line, cause: fmt.Errorf(format, args...)}
}

func tooLarge(line int, what string, limit int) error {
	return faultf(line, "%s is larger than the limit of %d MiB; split it", what, limit>>20)
}

func tooDeep(line int) error {
	return faultf(line, "it is nested deeper than the limit of %d levels; flatten it", maxNesting)
}

// located gives an error the path of its file, unless it has one.
func located(path string, err error) error {
	if err == nil {
		return nil
	}
	f, ok := errors.AsType[*fault](err)
	if !ok {
		return &fault{path: path, cause: err}
	}
	if f.path == "" {
		f.path = path
	}
	return f
}

// place is how a message about a file starts.
func place(path string, line int) string {
	if line > 0 {
		return fmt.Sprintf("%s:%d: ", path, line)
	}
	return path + ": "
}
