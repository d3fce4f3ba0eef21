// Package oauth signs in to MCP servers, and keeps their tokens.
package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/oauth2"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// Account is the sign-in to one server. It belongs to the server's address and not to
// its name, so that editing a row cannot send a token elsewhere.
type Account struct{ url, path string }

// AccountAt returns the account for an address. It lies in the home's secrets, which the sandbox hides.
func AccountAt(home, url string) Account {
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(url)))
	return Account{url, filepath.Join(home, "secrets", "mcp", name)}
}

// grant is what is stored.
type grant struct {
	ClientID     string           `json:"clientId"`
	ClientSecret string           `json:"clientSecret,omitzero"`
	TokenURL     string           `json:"tokenUrl"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle"`
	Token        *oauth2.Token    `json:"token"`
}

// load gives a grant with no token if nobody has signed in.
func (a Account) load() (grant, error) {
	data, err := os.ReadFile(a.path)
	if errors.Is(err, fs.ErrNotExist) {
		return grant{}, nil
	} else if err != nil {
		return grant{}, err
	}
	stored, err := jsonx.Decode[grant](data)
	if err != nil {
		return grant{}, fmt.Errorf("%s is damaged: sign in again", a.path) // The cause could quote a token.
	}
	return stored, nil
}

func (a Account) save(g grant) error {
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(a.path, jsonx.Must(g), 0o600, renameio.WithTempDir(filepath.Dir(a.path)))
}

// SignOut forgets the tokens, and reports whether there were any.
func (a Account) SignOut() (bool, error) {
	err := os.Remove(a.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Stored returns the access token as it is on disk, or "".
func (a Account) Stored() string {
	if stored, err := a.load(); err == nil && stored.Token != nil {
		return stored.Token.AccessToken
	}
	return ""
}

// Token returns an access token, or "" if the user has to sign in. It renews one that has
// expired, or that the server has refused.
func (a Account) Token(ctx context.Context, refused string) (string, error) {
	stored, err := a.load()
	if err != nil || stored.Token == nil {
		return "", err
	}
	if stored.serves(refused) {
		return stored.Token.AccessToken, nil
	}
	// A refresh token may work only once, so processes take turns and look again.
	lock := flock.New(a.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if stored, err = a.load(); err != nil || stored.Token == nil {
		return "", err
	}
	if stored.serves(refused) {
		return stored.Token.AccessToken, nil
	}
	return a.renew(ctx, stored)
}

func (g grant) serves(refused string) bool { return g.Token.Valid() && g.Token.AccessToken != refused }

func (a Account) renew(ctx context.Context, g grant) (string, error) {
	if g.Token.RefreshToken == "" {
		return "", nil
	}
	// To stop halfway would spend the refresh token and lose its successor.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	config := oauth2.Config{
		ClientID:     g.ClientID,
		ClientSecret: g.ClientSecret,
		Endpoint:     oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: g.AuthStyle},
	}
	token, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if status := refusal.Response.StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			return "", nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot renew the sign-in: %w", err)
	}
	g.Token = token
	return token.AccessToken, a.save(g)
}
