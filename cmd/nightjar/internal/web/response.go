package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/nightjar-cron/nightjar/scheduler"
)

// refusal is an error with its HTTP status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func (c *call) fail(err error) {
	_ = c.json(statusOf(err), map[string]string{"error": err.Error()}, nil) // a string always encodes
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, scheduler.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, scheduler.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, scheduler.ErrConflict):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable // not the caller's fault, so most likely the ledger is away
}

// json answers with value, unless there was an error in getting it.
func (c *call) json(status int, value any, err error) error {
	if err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return refusal{err, http.StatusInternalServerError}
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_, _ = c.w.Write(append(data, '\n')) // a caller that has left cannot be told
	return nil
}

func (c *call) ok(value any, err error) error { return c.json(http.StatusOK, value, err) }

func (c *call) text(mediaType, text string) error {
	c.w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	_, _ = io.WriteString(c.w, text) // a caller that has left cannot be told
	return nil
}

// page answers with one page of a list, and links to the next. Call it once the
// parameters are read. fetch is asked for one more than fits, to see if there is a next.
func page[T any](c *call, cursor func(T) string, fetch func(limit int) ([]T, error)) error {
	limit := c.limit()
	if c.paramErr != nil {
		return c.paramErr
	}
	list, err := fetch(limit + 1)
	if err != nil {
		return err
	}

	if len(list) > limit {
		list = list[:limit]
		c.linkToNext(cursor(list[limit-1]))
	}
	return c.ok(orEmpty(list), nil)
}

func (c *call) linkToNext(after string) {
	c.query.Set("after", after)
	c.w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, c.r.URL.EscapedPath(), c.query.Encode()))
}

// orEmpty has a list with no members encode as [], and not as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
