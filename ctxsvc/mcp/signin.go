package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/mcp/oauth"
)

var errUnauthorized = errors.New("it answered 401 Unauthorized")

func (s *server) account() oauth.Account { return oauth.AccountAt(s.info.Home, s.URL) }

// sendSignedIn adds the user's token, if there is one. A request that is refused has had no
// effect, so it is made once more with a new token.
func (c courier) sendSignedIn(request *http.Request) (*http.Response, error) {
	refused := ""
	for attempt := range 2 {
		token, err := c.server.account().Token(request.Context(), refused)
		if err != nil {
			return nil, err
		}
		if attempt > 0 && token == "" {
			break
		}
		signed := request.Clone(request.Context())
		if token != "" {
			signed.Header.Set("Authorization", "Bearer "+token)
		}
		if attempt > 0 && request.GetBody != nil {
			if signed.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err := http.DefaultTransport.RoundTrip(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		_ = response.Body.Close() // Nothing of it is needed.
		refused = token
	}
	err := fmt.Errorf("%w: check its headers, or sign in with `dsh mcp login %s`", errUnauthorized, c.server.loginName)
	c.link.end(err)
	return nil, err
}

func (s *server) storedToken() string {
	if s.Transport == Stdio {
		return ""
	}
	return s.account().Stored()
}

// awaitSignIn returns once another process has stored a token other than the old one, or ctx has ended.
func (s *server) awaitSignIn(ctx context.Context, old string) {
	for ctx.Err() == nil && s.storedToken() == old {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
