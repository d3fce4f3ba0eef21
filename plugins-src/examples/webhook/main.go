// Command webhook starts an agent on the text of each POST to /plugins/webhook of dsh serve, and
// answers with the session's id. A GET of /plugins/webhook/ID waits for that session's answer.
package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Secret       string `json:"secret,omitzero" minLength:"16" doc:"callers send it as a bearer token"`
	Dir          string `json:"dir,omitzero" doc:"where the agents work"`
	TokensPerDay int    `json:"tokensPerDay,omitzero" min:"1"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "webhook", Defaults: config{Dir: ".", TokensPerDay: 1_000_000}, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	sdk.Want(r, "agents:read-only@"+c.Dir, fmt.Sprint("tokens-per-day:", c.TokensPerDay))
	sdk.Route(r, "", c.serve)
	return nil
}

func (c config) serve(ctx context.Context, request wire.RouteRequest) (wire.HTTPResponse, error) {
	given := []byte(request.Headers["authorization"])
	posted := request.Method == "POST" //nolint:usestdlibvars // Importing net/http would enlarge the module.
	switch {
	case c.Secret == "" || subtle.ConstantTimeCompare(given, []byte("Bearer "+c.Secret)) != 1:
		return wire.HTTPResponse{Status: 401, Body: []byte("send the config's secret as a bearer token")}, nil
	case posted && len(bytes.TrimSpace(request.Body)) == 0:
		return wire.HTTPResponse{Status: 400, Body: []byte("send the prompt as the body")}, nil
	case posted:
		return c.start(ctx, request)
	}
	outcome, err := sdk.Call(ctx, wire.AwaitSession, wire.SessionCursor{Session: request.Path[1:]})
	if err != nil {
		return wire.HTTPResponse{Status: 404, Body: []byte(err.Error())}, nil
	}
	return wire.HTTPResponse{Headers: map[string]string{"content-type": "application/json"}, Body: sdk.JSON(outcome)}, nil
}

// start takes a request once, however often it is sent with the same Idempotency-Key.
func (c config) start(ctx context.Context, request wire.RouteRequest) (wire.HTTPResponse, error) {
	key := request.Headers["idempotency-key"]
	session, err := sdk.Call(ctx, wire.CreateSession, wire.NewSession{Key: key, Cwd: c.Dir})
	if err == nil {
		_, err = sdk.Call(ctx, wire.PromptSession, wire.Prompt{Session: session.ID, Text: string(request.Body), ID: key})
	}
	return wire.HTTPResponse{Status: 202, Body: []byte(session.ID)}, err
}
