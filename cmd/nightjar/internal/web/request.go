package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const (
	maxBody      = 1 << 20
	defaultLimit = 100
	maxLimit     = 1000
	anyQuery     = "*"
)

// call is one request.
type call struct {
	*handler
	w      http.ResponseWriter
	r      *http.Request
	caller *account // nil on a route that is open to anyone
	query  url.Values
	// paramErr is set by a method that reads a parameter and finds it wrong, so
	// that a handler can read them all and then check once.
	paramErr error
}

// parseQuery refuses a parameter that would be ignored: a misspelt filter would select everything.
func (c *call) parseQuery(takes string) (err error) {
	if takes == anyQuery {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return refuse(http.StatusBadRequest, "the query cannot be read: %v; percent-encode its values", err)
	}

	known := strings.Fields(takes)
	for name := range c.query {
		if len(known) == 0 {
			return refuse(http.StatusBadRequest, "this route takes no parameters; leave out %q", name)
		}
		if !slices.Contains(known, name) {
			return refuse(http.StatusBadRequest, "there is no parameter %q; %s", name, strict.Suggest(name, known))
		}
	}
	return nil
}

func (c *call) rejectParam(name, repair string) {
	c.paramErr = refuse(http.StatusBadRequest, "%s %q is not understood; %s", name, c.query.Get(name), repair)
}

func (c *call) limit() int {
	if c.query.Get("limit") == "" {
		return defaultLimit
	}
	n, err := strconv.Atoi(c.query.Get("limit"))
	if err != nil || n < 1 || n > maxLimit {
		c.rejectParam("limit", "give a number from 1 to "+strconv.Itoa(maxLimit))
	}
	return n
}

// seq reads a cursor that is a step's number.
func (c *call) seq() int64 {
	n, err := strconv.ParseInt(c.query.Get("after"), 10, 64)
	if c.query.Get("after") != "" && (err != nil || n < 0) {
		c.rejectParam("after", "give the seq of the last record that you saw")
	}
	return n
}

func (c *call) flag(name string) bool {
	on, err := strconv.ParseBool(c.query.Get(name))
	if c.query.Get(name) != "" && err != nil {
		c.rejectParam(name, "give true or false")
	}
	return on
}

// since is the zero time if it was left out.
func (c *call) since() time.Time {
	text := c.query.Get("since")
	if text == "" {
		return time.Time{}
	}
	if ago, err := strict.Duration(text); err == nil {
		return time.Now().Add(-ago)
	}
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // an offset's + that was not encoded
	if err != nil {
		c.rejectParam("since", "give a duration such as 24h or 7d, or a time such as 2026-03-01T08:00:00Z")
	}
	return at
}

// words reads a parameter that is repeated, or separated by commas.
func (c *call) words(name string) []string {
	return strings.FieldsFunc(strings.Join(c.query[name], ","), func(r rune) bool { return r == ',' })
}

// choices is words, each of which must be one of those in known.
func choices[T ~string](c *call, name, known string) (picked []T) {
	for _, word := range c.words(name) {
		if !slices.Contains(strings.Fields(known), word) {
			c.rejectParam(name, strict.Suggest(word, strings.Fields(known)))
		}
		picked = append(picked, T(word))
	}
	return picked
}

func (c *call) body(limit int64) ([]byte, error) {
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d KiB; send less", limit>>10)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive whole: %v; send it again", err)
	}
	return data, nil
}

// decode reads a JSON body. None at all leaves into as it is.
func (c *call) decode(into any) error {
	data, err := c.body(maxBody)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields() // a misspelt digest must not pass for none
	if err = dec.Decode(into); err == nil && !json.Valid(data) {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body cannot be read: %v; /api/v1/openapi.json gives its fields", err)
	}
	return nil
}
