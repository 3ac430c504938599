package channel

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// Arguments checks a call's arguments, and returns them as they will be used: with
// each value in its parameter's type, and without those that are no parameter.
// The error is fit for the model.
func (t *Tool) Arguments(given json.RawMessage) (json.RawMessage, error) {
	args, err := t.arguments(given)
	if err != nil {
		return nil, err
	}
	if _, err := t.request(args); err != nil {
		return nil, err
	}
	return plainjson.Marshal(args)
}

func (t *Tool) arguments(given json.RawMessage) (fields, error) {
	given = t.schema.Mend(given)
	args, err := decodeFields(given)
	if err != nil || args == nil {
		return nil, errors.New("the arguments are not a JSON object")
	}
	if err := t.schema.Validate(given); err != nil {
		return nil, fmt.Errorf("the arguments do not fit the tool: %w", err)
	}

	// A schema allows other properties unless it says otherwise, but the operator never chose them.
	maps.DeleteFunc(args, func(name string, _ any) bool { return !slices.Contains(t.schema.Properties(), name) })
	return args, nil
}

// requestFor fills in the request for a call's arguments, as JSON.
func (t *Tool) requestFor(given json.RawMessage) (request, error) {
	args, err := t.arguments(given)
	if err != nil {
		return request{}, err
	}
	return t.request(args)
}

func (t *Tool) request(args fields) (request, error) {
	r := request{method: t.Method, header: http.Header{"Accept": {"application/json, */*;q=0.5"}}, timeout: t.Timeout}
	for name, value := range t.Headers {
		r.header.Set(name, value)
	}

	fill := templates(t.checkArgument)
	address, err := fill.fillURL(withoutMissing(t.URL, args), args)
	if err != nil {
		return request{}, err
	}
	r.url = address

	others := maps.Clone(args)
	maps.DeleteFunc(others, func(name string, _ any) bool { return slices.Contains(t.inURL, name) })
	switch {
	case t.Body != nil:
		r.body, err = fill.fillBody(t.Body, args)
	case t.Method == http.MethodGet || t.Method == http.MethodDelete:
		r.url, err = withQuery(address, others)
	default:
		r.body, err = plainjson.Marshal(others)
	}
	return r, err
}

// loneArgument matches a query's parameter whose whole value is one argument.
var loneArgument = regexp.MustCompile(`^[^={}]+=\{\{\s*\.?(\w+)\s*\}\}$`)

// withoutMissing takes the query's parameters for absent arguments out of a URL's
// template. Many APIs refuse limit= where they would do without a limit.
func withoutMissing(template string, args fields) string {
	path, query, hasQuery := strings.Cut(template, "?")
	if !hasQuery {
		return template
	}

	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		match := loneArgument.FindStringSubmatch(pair)
		return match != nil && args[match[1]] == nil
	})
	return strings.TrimSuffix(path+"?"+strings.Join(kept, "&"), "?")
}

// withQuery adds arguments to an address. A list gives its parameter once for each member.
func withQuery(address string, args fields) (string, error) {
	query := url.Values{}
	for name, value := range args {
		members, isList := value.([]any)
		if !isList && value != nil {
			members = []any{value}
		}
		for _, member := range members {
			text, err := asText(member)
			if err != nil {
				return "", err
			}
			query.Add(name, text)
		}
	}

	if len(query) == 0 {
		return address, nil
	}
	address, _, _ = strings.Cut(address, "#") // a fragment is never sent
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + strings.ReplaceAll(query.Encode(), "+", "%20"), nil
}
