package doctor

import (
	"context"
	"maps"
	"slices"
)

// logins renews each OAuth login, since a token that is still valid hides a revoked one.
func (e *exam) logins(ctx context.Context) []Result {
	var checks []check
	for _, name := range slices.Sorted(maps.Keys(e.cfg.OAuth)) {
		checks = append(checks, func(ctx context.Context) []Result {
			if err := e.RenewLogin(ctx, name); err != nil {
				return []Result{Fault("oauth", name, Fail, err.Error(), "check token_url, and that the server is running")}
			}
			return []Result{passed("oauth", name, "gave a new access token")}
		})
	}
	return together(ctx, checks...)
}
