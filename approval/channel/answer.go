package channel

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxAnswer     = 64 << 10
	maxRetryAfter = 24 * time.Hour
	lockedWait    = 2 * time.Second // how long HubSpot's 423 lasts
)

// Statuses that net/http has no name for.
const (
	statusMigrating = 477 // HubSpot is moving the account
	statusAbandoned = 499 // a proxy hung up on the server behind it

	// Cloudflare did not get as far as passing the request on.
	statusOriginDown        = 521
	statusOriginUnreachable = 523
	statusOriginHandshake   = 525
	statusOriginCertificate = 526
)

// answer is an HTTP response. The zero answer is none.
type answer struct {
	host   string
	status int
	header http.Header
	body   string
	whole  bool // the body was read to its end
}

func (a answer) receipt() string {
	if a.status == 0 {
		return ""
	}
	return fmt.Sprintf("HTTP %d %s", a.status, a.body)
}

// statusFailure reads the status, and is nil for a 2xx.
func (a answer) statusFailure() *failure {
	if a.status/100 == 2 {
		return nil
	}

	kind := a.statusKind()
	repair := ""
	if errors.Is(kind, ErrUnknown) {
		repair = " (see whether it arrived before you retry)"
	} else if a.status/100 == 3 {
		repair = " (redirects are not followed; use the final address)"
	}

	f := fail(kind, "%s answered HTTP %d%s: %s", a.host, a.status, repair, a.body)
	f.after = a.retryAfter()
	f.unauthorized = a.status == http.StatusUnauthorized
	return f
}

func (a answer) statusKind() error {
	switch a.status {
	case http.StatusRequestTimeout, http.StatusLocked, http.StatusTooEarly, http.StatusTooManyRequests, statusMigrating:
		return ErrRetry
	case statusOriginDown, statusOriginUnreachable, statusOriginHandshake, statusOriginCertificate:
		return ErrRetry
	case http.StatusFound, http.StatusSeeOther: // how many servers answer a form that they have stored
		return ErrUnknown
	case statusAbandoned:
		return ErrUnknown
	}

	switch {
	case a.status/100 == 4 && a.header.Get("Retry-After") != "":
		return ErrRetry
	case a.status/100 == 3, a.status/100 == 4:
		return ErrRefused
	}
	// A server can fail after it has stored a message, and a proxy after it has passed one on.
	return ErrUnknown
}

// retryAfter returns the longest wait asked for: in the header, or in the body
// as Discord and Telegram do.
func (a answer) retryAfter() time.Duration {
	header := a.header.Get("Retry-After")
	wait := max(
		seconds(header),
		seconds(gjson.Get(a.body, "retry_after").String()),
		seconds(gjson.Get(a.body, "parameters.retry_after").String()),
	)
	if at, err := http.ParseTime(header); err == nil {
		wait = max(wait, time.Until(at))
	}
	if a.status == http.StatusLocked && header == "" {
		wait = max(wait, lockedWait)
	}
	return min(wait, maxRetryAfter)
}

func seconds(text string) time.Duration {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// reportedErrors reads a webhook's 2xx answer for a sign that not all was stored.
func reportedErrors(a answer) *failure {
	body := gjson.Parse(a.body)
	multiStatus := a.status == http.StatusMultiStatus
	if multiStatus && !a.whole {
		return fail(ErrUnknown, "%s answered HTTP 207, which could not be read to its end; see what arrived before you retry: %s", a.host, a.body)
	}
	if !saysFailed(body) && (!multiStatus || !anyPartFailed(a.body)) {
		return nil
	}

	// The errors may follow a long list of results, and the text is cut short.
	detail := a.body
	if list := body.Get("errors"); list.IsArray() && isFilled(list) {
		detail = list.Raw
	}
	if results := body.Get("results"); multiStatus && results.IsArray() && !isFilled(results) {
		return fail(ErrRefused, "%s answered HTTP 207, and stored nothing: %s", a.host, detail)
	}
	f := fail(ErrUnknown, "%s answered HTTP %d with errors (see what arrived before you retry): %s", a.host, a.status, detail)
	f.partial = true
	return f
}

// saysFailed reads the fields by which JSON APIs commonly report a failure under a status of 2xx.
func saysFailed(object gjson.Result) bool {
	if !object.IsObject() {
		return false
	}
	return isFilled(object.Get("errors")) || object.Get("ok").Raw == "false" || object.Get("success").Raw == "false"
}

// anyPartFailed reads the body of a 207, which has an outcome for each part of the request.
func anyPartFailed(body string) bool {
	if gjson.Valid(body) {
		const depth = 4 // as in {"data": {"results": [{"status": 400}]}}
		return holdsFailure(gjson.Parse(body), depth)
	}
	// WebDAV's XML quotes a status line for each part.
	return regexp.MustCompile(`HTTP/[0-9.]+ [45][0-9][0-9]`).MatchString(body)
}

func holdsFailure(value gjson.Result, depth int) bool {
	if value.Type != gjson.JSON || depth == 0 {
		return false
	}
	if saysFailed(value) {
		return true
	}

	found := false
	value.ForEach(func(key, member gjson.Result) bool {
		switch strings.ReplaceAll(strings.ToLower(key.Str), "_", "") {
		case "error", "numerrors", "errorcount", "failed", "failures", "rejected":
			found = isFilled(member)
		case "status", "statuscode", "code":
			word := strings.ToLower(member.Str)
			found = member.Int() >= 400 && member.Int() < 600 || slices.Contains([]string{"error", "failed", "failure"}, word)
		}
		found = found || holdsFailure(member, depth-1)
		return !found
	})
	return found
}

// isFilled reports whether a value is there, and is not null, false, zero or empty.
func isFilled(value gjson.Result) bool {
	switch value.Type {
	case gjson.JSON:
		return strings.TrimSpace(strings.Trim(value.Raw, "[]{}")) != ""
	case gjson.String:
		return value.Str != "" && value.Str != "0"
	}
	return value.Bool()
}
