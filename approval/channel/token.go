package channel

import (
	"context"
	"errors"
)

// signedIn is the key that names an entry of the setting `oauth`.
type signedIn struct {
	OAuth string `yaml:"oauth" doc:"the entry of oauth whose access token to send."`
}

func (s signedIn) login() string { return s.OAuth }

// Login returns the entry of the setting `oauth` that the channel uses, if any.
func (c Config) Login() string {
	if s, ok := c.sender().(interface{ login() string }); ok {
		return s.login()
	}
	return ""
}

// withToken calls send with the login's access token, or with none if there is no
// login. A receiver that refuses the token has not taken the message, so it is
// offered once more with a new one.
func (s signedIn) withToken(ctx context.Context, env Env, send func(token string) (string, *failure)) (receipt string, f *failure) {
	if s.OAuth == "" {
		return send("")
	}
	if env.Token == nil {
		return "", fail(ErrRefused, "the channel has oauth: %s, and this program gave no Env.Token", s.OAuth)
	}

	rejected := ""
	for range 2 {
		token, err := env.Token(ctx, s.OAuth, rejected)
		if err != nil {
			return "", tokenFailure(err)
		}

		receipt, f = send(token)
		if f == nil || !f.unauthorized {
			break
		}
		rejected = token
	}
	return receipt, f
}

func tokenFailure(err error) *failure {
	var passing interface{ Temporary() bool }
	if errors.As(err, &passing) && passing.Temporary() {
		return fail(ErrRetry, "%v", err)
	}
	return fail(ErrRefused, "%v", err)
}
