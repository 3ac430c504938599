package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const sessionLife = 14 * 24 * time.Hour

// cookieValue is signed with the account's token and not stored. So a session holds on
// every node and across restarts, and ends when the token changes.
func (a *account) cookieValue(until int64) string {
	text := strconv.FormatInt(until, 10)
	mac := hmac.New(sha256.New, []byte(a.token))
	mac.Write([]byte("nightjar session until " + text))
	return text + "." + hex.EncodeToString(mac.Sum(nil))
}

// sessionOwner returns the account whose cookie the request has, or nil.
func (a *authenticator) sessionOwner(r *http.Request) *account {
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		text, _, _ := strings.Cut(cookie.Value, ".")
		until, err := strconv.ParseInt(text, 10, 64)
		if err != nil || time.Now().Unix() >= until {
			continue
		}

		for _, known := range a.accounts {
			if known.role != form && sameSecret(cookie.Value, known.cookieValue(until)) && !a.mayBeGuessed(known) {
				return known
			}
		}
		a.guesses.Allow() // a forged cookie is a guess at a token too
	}
	return nil
}

// cookieName has the port in it, since cookies do not: two tunnels on localhost
// would sign each other out.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host) // a default port is left out
	return "nightjar" + port
}

func (c *call) session() error {
	roleName := "reviewer"
	if c.caller.role == operator {
		roleName = "operator"
	}
	return c.ok(map[string]any{"name": c.caller.name, "role": roleName, "jobs": orEmpty(c.caller.jobs)}, nil)
}

func (c *call) signIn() error {
	if _, given := bearer(c.r); !given {
		return refuse(http.StatusUnauthorized, "a session cannot renew itself; send Authorization: Bearer TOKEN")
	}
	until := time.Now().Add(sessionLife).Unix()
	return c.setCookie(c.caller.cookieValue(until), int(sessionLife.Seconds()))
}

func (c *call) signOut() error {
	return c.setCookie("", -1)
}

func (c *call) setCookie(value string, maxAge int) error {
	overTLS := strings.HasPrefix(c.r.Header.Get("Origin"), "https://") || c.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(c.w, &http.Cookie{
		Name:     cookieName(c.r),
		Value:    value,
		Path:     "/",
		MaxAge:   maxAge,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   overTLS,
	})
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}
