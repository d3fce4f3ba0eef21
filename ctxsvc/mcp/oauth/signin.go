package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	requestTimeout = 30 * time.Second
	signInTimeout  = 10 * time.Minute
)

// Config is for a server whose defaults do not do.
type Config struct {
	ClientID     string   `json:"clientId,omitzero" doc:"a client that you have registered; by default dsh registers itself"`
	ClientSecret string   `json:"clientSecret,omitzero" doc:"that client's secret, if it has one"`
	CallbackPort int      `json:"callbackPort,omitzero" min:"1" doc:"the port of the redirect, http://127.0.0.1:PORT/callback; any free one by default"`
	Scopes       []string `json:"scopes,omitzero" doc:"what to ask for; by default, what the server names"`
}

// SignIn has the user authorise dsh in a browser, at the address that it passes to show.
func (a Account) SignIn(ctx context.Context, config Config, show func(address string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, signInTimeout, errors.New("nobody signed in within ten minutes"))
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", config.CallbackPort))
	if err != nil {
		return err
	}
	defer listener.Close()
	client := &http.Client{Timeout: requestTimeout}
	var granted grant
	var resource string
	flow := config.flow("http://" + listener.Addr().String() + "/callback")
	flow.Client = client
	flow.AuthorizationCodeFetcher = func(
		ctx context.Context, args *auth.AuthorizationArgs,
	) (*auth.AuthorizationResult, error) {
		address, err := url.Parse(args.URL)
		if err != nil {
			return nil, err
		}
		resource = address.Query().Get("resource") // The SDK tells it nowhere else.
		return awaitCode(ctx, listener, address, show)
	}
	flow.NewTokenSource = func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		granted = grant{c.ClientID, c.ClientSecret, c.Endpoint.TokenURL, c.Endpoint.AuthStyle, resource, token}
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return err
	}
	// The refusal of a request with no token says who gives them out.
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, strings.NewReader(ping))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if err := handler.Authorize(ctx, request, response); err != nil {
		return err
	}
	if granted.Token == nil {
		return fmt.Errorf("%s answered %s, and offers no sign-in", request.URL.Host, response.Status)
	}
	return a.save(granted)
}

func (c Config) flow(redirect string) *auth.AuthorizationCodeHandlerConfig {
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL:           redirect,
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true, // It must still match.
	}
	if c.Scopes != nil {
		flow.ScopeFilter = func([]string) []string { return c.Scopes }
	}
	if c.ClientID != "" {
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: c.ClientID}
		if c.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: c.ClientSecret}
		}
		return flow
	}
	flow.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{
		Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "dsh",
			RedirectURIs:            []string{redirect},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
		},
	}
	return flow
}

// awaitCode serves the redirect. Only a request that knows this sign-in's state can end it.
func awaitCode(
	ctx context.Context, listener net.Listener, address *url.URL, show func(string),
) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	callback := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != address.Query().Get("state") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "You can close this page. The terminal says how the sign-in ended.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(callback), ReadHeaderTimeout: requestTimeout}
	go func() { _ = server.Serve(listener) }() // It ends with the listener.
	show(address.String())
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			cause := cmp.Or(answer.Get("error_description"), answer.Get("error"), "no code was given")
			return nil, fmt.Errorf("the sign-in was refused: %.300s", cause)
		}
		return &auth.AuthorizationResult{
			Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss"),
		}, nil
	}
}
