package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const maxDescriptionChars = 16_000

// publicName is the name that a model knows a server's tool by.
func publicName(server, raw string) string {
	name := "mcp__" + server + "__" + raw
	safe := strings.Map(func(r rune) rune {
		if r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if safe == name && len(name) <= 64 {
		return name
	}
	sum := sha256.Sum256([]byte(server + "\x00" + raw))
	return fmt.Sprintf("%.51s_%x", safe, sum[:6])
}

// value is what programs get from a call.
type value struct {
	Content    []json.RawMessage `json:"content"`
	Structured any               `json:"structuredContent,omitzero"`
}

func (s *server) bridge(remote *sdk.Tool) tools.Tool {
	name := remote.Name
	return tools.Tool{
		Name:           publicName(s.ServerName, name),
		Display:        wire.Shows(kindOf(remote.Annotations)),
		Description:    text.Clip(cmp.Or(remote.Description, remote.Title), maxDescriptionChars),
		Parameters:     parameters(remote),
		Output:         outputSchema(remote),
		LenientSchemas: true,
		Execute: func(ctx context.Context, call *tools.Call) (tools.Output, error) {
			result, err := request(ctx, s, name, func(ctx context.Context, l *link) (callResult, error) {
				result, err := l.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: call.Args})
				if err != nil {
					return callResult{}, err
				}
				return decodeVerbatim[callResult](result)
			})
			if err != nil {
				return tools.Output{}, err
			}
			output := render(result)
			if result.IsError {
				return tools.Output{}, ToolFailed.Errorf("%s", output.Text)
			}
			if remote.OutputSchema != nil { // The pipeline checks only raw JSON.
				output.Value = json.RawMessage(jsonx.Must(output.Value))
			}
			return output, nil
		},
	}
}

// request asks the server something for a tool call, and words any failure for the model.
func request[R any](
	caller context.Context, s *server, name string, send func(context.Context, *link) (R, error),
) (R, error) {
	var none R
	l := s.link.Load()
	if l.life.Err() != nil {
		return none, Unavailable.Errorf("MCP server %q is not connected, so the call was not made: %s",
			s.ServerName, s.explain(context.Cause(l.life)))
	}
	ctx, cancel := context.WithTimeout(caller, milliseconds(s.ToolCallTimeoutMs))
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	result, err := send(ctx, l)
	if s.endsSession(ctx, l, err) {
		l.end(err)
	}
	switch {
	case err == nil:
		return result, nil
	case caller.Err() != nil:
		return none, context.Cause(caller)
	case l.life.Err() != nil:
		return none, Unavailable.Errorf("MCP server %q was lost during the call, which may have taken effect: %s",
			s.ServerName, s.explain(context.Cause(l.life)))
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return none, tools.TimedOut.Errorf("MCP server %q timed out: %s gave no answer within %d ms",
			s.ServerName, name, s.ToolCallTimeoutMs)
	case isAnswer(err):
		return none, ToolFailed.Errorf("MCP server %q refused the call: %s", s.ServerName, s.explain(err))
	}
	return none, Unavailable.Errorf("the call to MCP server %q failed: %s", s.ServerName, s.explain(err))
}

// kindOf believes a server's hints, since a kind only chooses how calls look.
func kindOf(hints *sdk.ToolAnnotations) wire.ToolKind {
	switch {
	case hints == nil:
		return ""
	case hints.ReadOnlyHint && hints.OpenWorldHint != nil && *hints.OpenWorldHint:
		return wire.FetchTool
	case hints.ReadOnlyHint:
		return wire.ReadTool
	case hints.DestructiveHint != nil && *hints.DestructiveHint:
		return wire.EditTool
	}
	return ""
}
