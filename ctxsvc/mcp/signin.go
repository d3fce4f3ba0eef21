package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/mcp/oauth"
)

var errUnauthorized = errors.New("it refuses access")

func (s *server) account() oauth.Account { return oauth.AccountAt(s.info.Home, s.URL) }

// sendSignedIn adds the user's token, if there is one. A request that is refused has had no
// effect, so it is made once more with a new token.
func (c courier) sendSignedIn(request *http.Request) (*http.Response, error) {
	var refused string
	var cause error // A refused renewal says more than the 401 that follows it.
	for attempt := range 2 {
		token, err := c.server.account().Token(request.Context(), refused)
		if errors.Is(err, oauth.ErrNotRenewed) {
			cause = err // The server may still take a request with no token.
		} else if err != nil {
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
		if answer := c.server.readRefusal(response); !errors.Is(cause, oauth.ErrNotRenewed) {
			cause = answer
		}
		refused = token
	}
	const advice = "%w (%s): check its headers, or sign in with `dsh mcp login %s`"
	return nil, c.link.lose(fmt.Errorf(advice, errUnauthorized, cause.Error(), c.server.loginName))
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
