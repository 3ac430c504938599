// Package bearer logs in to a mail server, by SMTP or IMAP, with an OAuth access token.
package bearer

import (
	"slices"
	"strings"

	"github.com/emersion/go-sasl"
)

// SASL returns a client for one of the mechanisms that a server offers, or nil if
// none of them takes a token.
func SASL(offered []string, username, token string) sasl.Client {
	offers := func(mechanism string) bool {
		return slices.ContainsFunc(offered, func(name string) bool { return strings.EqualFold(name, mechanism) })
	}

	switch {
	case offers("XOAUTH2"):
		return xoauth2{username, token}
	case offers(sasl.OAuthBearer):
		return sasl.NewOAuthBearerClient(&sasl.OAuthBearerOptions{Username: username, Token: token})
	}
	return nil
}

// xoauth2 is the only mechanism for tokens that Microsoft takes, and go-sasl lacks it.
type xoauth2 struct{ username, token string }

func (x xoauth2) Start() (mechanism string, response []byte, err error) {
	return "XOAUTH2", []byte("user=" + x.username + "\x01auth=Bearer " + x.token + "\x01\x01"), nil
}

// Next is called only when the token was refused. An empty answer makes the server say why.
func (xoauth2) Next([]byte) ([]byte, error) { return []byte{}, nil }
