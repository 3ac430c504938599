package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/nightjar-cron/nightjar/scheduler"
)

const (
	maxItem   = 64 << 10
	maxFields = 200
)

// addItem takes a lead from a web form. It tells the form nothing that the ledger
// knows of that lead, or of the jobs.
func (c *call) addItem() error {
	body, err := c.body(maxItem)
	if err != nil {
		return err
	}
	row, err := readRow(c.r.Header.Get("Content-Type"), body)
	if err != nil {
		return refuse(http.StatusBadRequest, "the item cannot be read: %v; send one JSON object, or a form, in UTF-8", err)
	}

	if len(row) > maxFields {
		return refuse(http.StatusBadRequest, "the item has %d fields; send %d at most", len(row), maxFields)
	}
	name := c.r.PathValue("name")
	info, err := c.s.Jobs().Get(name)
	cannotRun := errors.Is(err, scheduler.ErrNotFound) || errors.Is(err, scheduler.ErrInvalid)
	hasNoInput := err == nil && !info.Job.Batch()
	if c.caller.role == form && (cannotRun || hasNoInput) {
		return refuse(http.StatusNotFound, "no job named %q takes items; check the name with nightjar jobs", name)
	}
	item, fresh, err := c.s.Items().Add(name, "api", row)
	return c.json(http.StatusAccepted, map[string]any{"key": item.Key, "fresh": fresh}, err)
}

func readRow(contentType string, body []byte) (map[string]string, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	var values url.Values
	var err error
	mediaType, params, _ := mime.ParseMediaType(contentType) // with none, the body decides
	switch {
	case mediaType == "multipart/form-data":
		values, err = readParts(body, params["boundary"])
	case strings.HasSuffix(mediaType, "json") || bytes.IndexAny(body, "{[") == 0: // curl -d calls JSON a form
		return readObject(body)
	case mediaType == "application/x-www-form-urlencoded":
		values, err = url.ParseQuery(string(body))
	default:
		err = errors.New("it is neither JSON nor a form")
	}

	row := map[string]string{}
	for name, all := range values {
		row[name] = strings.Join(all, ", ")
		if !utf8.ValidString(name + row[name]) {
			err = errNotUTF8
		}
	}
	return row, err
}

var errNotUTF8 = errors.New("it is in another encoding")

// readObject keeps a value that is no string as it was written, so a long number loses no digit.
func readObject(body []byte) (map[string]string, error) {
	var members map[string]json.RawMessage
	if !utf8.Valid(body) {
		return nil, errNotUTF8
	}
	if !bytes.HasPrefix(body, []byte("{")) {
		return nil, errors.New("it is not an object")
	}

	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	row := map[string]string{}
	for name, raw := range members {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		row[name] = text
	}
	return row, nil
}

func readParts(body []byte, boundary string) (url.Values, error) {
	parts, err := multipart.NewReader(bytes.NewReader(body), boundary).ReadForm(maxItem) // all of it, so none goes to a file
	if err != nil {
		return nil, err
	}
	if len(parts.File) > 0 {
		return nil, errors.New("it has a file, and only fields are taken")
	}
	return parts.Value, nil
}
