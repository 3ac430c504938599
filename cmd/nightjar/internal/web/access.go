package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// role is a kind of caller. The operator may do all that the others may.
type role int

const (
	anyone   role = iota
	form          // has the intake token
	reviewer      // decides the drafts and items of some jobs
	operator
)

// StrongToken is the length from which a token is taken to be beyond guessing.
const StrongToken = 16

// OperatorName stands in a draft's history for whoever has the operator's token.
const OperatorName = "operator"

// account is whoever holds one token.
type account struct {
	name  string
	role  role
	token string
	jobs  []string // a reviewer's
	limit *rate.Limiter
}

// sees reports whether a job's drafts and items are open to the account.
func (a *account) sees(job string) bool {
	return a.role == operator || slices.Contains(a.jobs, job)
}

// authenticator tells callers apart. Its limits are by token and not by address,
// since behind a tunnel or a proxy all callers have the same one.
type authenticator struct {
	accounts []*account
	origins  *http.CrossOriginProtection
	guesses  *rate.Limiter // of wrong tokens and forged cookies
}

func newAuthenticator(cfg Config) *authenticator {
	accounts := []*account{
		{name: OperatorName, role: operator, token: cfg.Token, limit: rate.NewLimiter(200, 2000)},
		{role: form, token: cfg.IntakeToken, limit: rate.NewLimiter(20, 200)},
	}
	for _, r := range cfg.Reviewers {
		if len(r.Jobs) == 0 { // a query for no jobs would pick them all
			continue
		}
		accounts = append(accounts, &account{name: r.Name, role: reviewer, token: r.Token, jobs: r.Jobs, limit: rate.NewLimiter(50, 500)})
	}
	return &authenticator{
		accounts: slices.DeleteFunc(accounts, func(a *account) bool { return a.token == "" }),
		origins:  http.NewCrossOriginProtection(),
		guesses:  rate.NewLimiter(1, 20),
	}
}

func setSecurityHeaders(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// admit sets c.caller, or says why the request is refused.
func (c *call) admit(needs role) error {
	if needs == anyone {
		return nil
	}
	// The library lets every GET pass, but no other site has any business reading either.
	asWrite := *c.r
	asWrite.Method = http.MethodPost
	if c.auth.origins.Check(&asWrite) != nil {
		return refuse(http.StatusForbidden, "a request from another site is refused; call from a server, or have your proxy pass the Host header on")
	}

	caller, overLimit := c.auth.identify(c.r)
	if token := c.r.URL.Query().Get("token"); token != "" && needs == form && caller == nil && !overLimit {
		caller, overLimit = c.auth.identifyForm(token)
	}
	if overLimit || (caller != nil && !caller.limit.Allow()) {
		c.w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "too many requests, or too many with a wrong token; wait a moment")
	}
	if caller == nil {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "the token is missing or wrong; send Authorization: Bearer TOKEN")
	}

	c.caller = caller
	switch caller.role {
	case operator, needs:
		return nil
	case form:
		return refuse(http.StatusForbidden, "the intake token can only add items; use the operator's token")
	}
	return errOperatorOnly("this")
}

func errOperatorOnly(what string) error {
	return refuse(http.StatusForbidden, "a reviewer decides only their jobs' drafts and items; %s needs the operator's token", what)
}

// checkJob refuses a job that is not the caller's, whether or not it exists.
func (c *call) checkJob(job string) error {
	if c.caller.sees(job) {
		return nil
	}
	return refuse(http.StatusForbidden, "%s does not review the job %q; the operator can add it under reviewers in config.yaml", c.caller.name, job)
}

// identify returns the caller, or nil for a stranger.
func (a *authenticator) identify(r *http.Request) (caller *account, overLimit bool) {
	token, given := bearer(r)
	if !given {
		return a.sessionOwner(r), false
	}

	i := slices.IndexFunc(a.accounts, func(known *account) bool { return sameSecret(token, known.token) })
	if i < 0 {
		return nil, !a.guesses.Allow()
	}
	return a.accounts[i], a.mayBeGuessed(a.accounts[i])
}

// identifyForm is for a token in the address, where form tools that can set no header
// put it. Addresses end up in other programs' logs, so only the intake token counts there.
func (a *authenticator) identifyForm(token string) (caller *account, overLimit bool) {
	for _, known := range a.accounts {
		if known.role == form && sameSecret(token, known.token) {
			return known, a.mayBeGuessed(known)
		}
	}
	return nil, !a.guesses.Allow()
}

// mayBeGuessed reports whether a right token must be answered like a wrong one: it is
// short, and someone is guessing. A long one still passes, or any stranger could lock its owner out.
func (a *authenticator) mayBeGuessed(caller *account) bool {
	return len(caller.token) < StrongToken && a.guesses.Tokens() < 1
}

func bearer(r *http.Request) (token string, given bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// sameSecret compares hashes, so that its time gives away neither content nor length.
func sameSecret(given, secret string) bool {
	a := sha256.Sum256([]byte(given))
	b := sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}
