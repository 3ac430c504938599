package tools

import "net/http"

// WebTransport returns the transport that web_extract uses. It reaches public
// addresses, and the private ones that WebAllow grants; for any other its error
// wraps ErrRefused.
func (c Config) WebTransport() (http.RoundTripper, error) {
	grants, err := parseWebGrants(c.WebAllow)
	if err != nil {
		return nil, err
	}
	return newWebClient(grants).Transport, nil
}
