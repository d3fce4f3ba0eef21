// Package oauth signs in to MCP servers, and keeps their tokens.
package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// ErrNotRenewed means that the server has refused a renewal, so the user has to sign in again.
var ErrNotRenewed = errors.New("the sign-in was not renewed")

// Account is the sign-in to one server. It belongs to the server's address and not to
// its name, so that editing a row cannot send a token elsewhere.
type Account struct{ url, path string }

// AccountAt returns the account for an address. It lies in the home's secrets, which the sandbox hides.
func AccountAt(home, address string) Account {
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(address)))
	return Account{address, filepath.Join(home, "secrets", "mcp", name)}
}

// grant is what is stored.
type grant struct {
	ClientID     string           `json:"clientId"`
	ClientSecret string           `json:"clientSecret,omitzero"`
	TokenURL     string           `json:"tokenUrl"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle"`
	Resource     string           `json:"resource,omitzero"` // It is what the tokens were asked for.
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

// Token returns an access token, or "" if there is none. It renews one that has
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
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}}
	if g.Resource != "" {
		form.Set("resource", g.Resource)
	}
	// The protocol wants the resource in each token request, and only this config of the library can add it.
	config := clientcredentials.Config{
		ClientID:       g.ClientID,
		ClientSecret:   g.ClientSecret,
		TokenURL:       g.TokenURL,
		AuthStyle:      g.AuthStyle,
		EndpointParams: form,
	}
	token, err := config.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		words := strings.ReplaceAll(refusal.Error(), g.Token.RefreshToken, "…")
		if status := refusal.Response.StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			return "", fmt.Errorf("%w: %.300s", ErrNotRenewed, words)
		}
		err = errors.New(words)
	}
	if err != nil {
		return "", fmt.Errorf("cannot renew the sign-in: %w", err)
	}
	g.Token = token
	return token.AccessToken, a.save(g)
}
