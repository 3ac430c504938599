package input

import (
	"errors"
	"fmt"
	"strings"
)

// Options settle what a file leaves open. The zero value leaves all to detection.
type Options struct {
	// Encoding is that of text which is not UTF-8 and states none, such as windows-1250.
	Encoding string
	// Separator stands between a table's columns: one character, or the word "tab".
	Separator string
}

// Check reports an option that cannot be used.
func (o Options) Check() error {
	if o.Encoding != "" && encodingNamed(o.Encoding) == nil {
		return fmt.Errorf("encoding %q is not known; use a name such as windows-1250, iso-8859-15 or shift_jis", o.Encoding)
	}
	if o.Separator != "" && o.separator() == 0 {
		return errors.New(`separator must be one ASCII character that is no quote or line end, such as ";", or the word tab`)
	}
	return nil
}

// separator returns 0 if there is none that can be used.
func (o Options) separator() byte {
	switch {
	case strings.EqualFold(o.Separator, "tab"), o.Separator == `\t`:
		return '\t'
	case len(o.Separator) != 1, strings.ContainsAny(o.Separator, "\"\r\n"):
		return 0
	}
	return o.Separator[0]
}
