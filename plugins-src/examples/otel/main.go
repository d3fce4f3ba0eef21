// Command otel sends each turn to an OpenTelemetry collector as a trace, in OTLP/JSON over HTTP.
// A trace has a span for each model request and each tool call, and none of the conversation's text.
//
// It keeps nothing between events, but reads a turn from the log when that ends, so a swap loses no span.
package main

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

type config struct {
	Endpoint string            `json:"endpoint,omitzero" doc:"the collector, without /v1/traces"`
	Service  string            `json:"service,omitzero" doc:"service.name"`
	Headers  map[string]string `json:"headers,omitzero" doc:"such as the collector's key"`
}

// logged has the fields of a turn's events that spans are made of.
type logged struct {
	Turn    int
	CallID  string
	Name    string
	Usage   wire.ModelUsage
	Message struct{ Source wire.Source }
	Reason  struct{ Kind string }
	Error   struct{ Code string }
}

func init() {
	defaults := config{Endpoint: "http://localhost:4318", Service: "dsh"}
	sdk.Serve(sdk.Plugin[config]{Name: "otel", Defaults: defaults, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	collector, err := url.Parse(c.Endpoint)
	if err != nil || collector.Host == "" {
		return fmt.Errorf("the endpoint %q is not a URL", c.Endpoint)
	}
	sdk.Want(r, "history", "http:"+collector.Host)
	sdk.Register(r, wire.EventLogged, sdk.Only("turn/end"), c.turnEnded)
	return nil
}

func (c config) turnEnded(ctx context.Context, e wire.SessionEvent) (abi.None, error) {
	ended, _ := sdk.Decode[logged](e.Data)
	spans, err := spansOf(ctx, e.Session, ended.Turn)
	if err != nil {
		return abi.None{}, err
	}
	return abi.None{}, c.export(ctx, spans)
}

func spansOf(ctx context.Context, session string, turn int) (spans []span, _ error) {
	t := trace{session, turn}
	only := []string{"turn/start", "step/start", "assistant/message", "tool/call", "tool/result", "turn/end"}
	var turnStart, stepStart wire.LogEntry
	calls := map[string]wire.LogEntry{}
	for e, err := range sdk.Events(ctx, wire.LogQuery{Session: session, Turn: turn, Only: only}) {
		if err != nil {
			return nil, err
		}
		switch data, _ := sdk.Decode[logged](e.Data); e.Type {
		case "turn/start":
			turnStart = e
		case "step/start":
			stepStart = e
		case "tool/call":
			calls[data.CallID] = e
		case "assistant/message":
			model, usage := data.Message.Source, data.Usage
			spans = append(spans, t.span(stepStart, e, "chat", model.Model, "",
				text("gen_ai.provider.name", model.Provider), text("gen_ai.request.model", model.Model),
				number("gen_ai.usage.input_tokens", usage.InputTokens+usage.CacheReadTokens+usage.CacheWriteTokens),
				number("gen_ai.usage.output_tokens", usage.OutputTokens)))
		case "tool/result":
			if start, began := calls[data.Message.Source.CallID]; began {
				call, _ := sdk.Decode[logged](start.Data)
				spans = append(spans, t.span(start, e, "execute_tool", call.Name, data.Error.Code,
					text("gen_ai.tool.name", call.Name), text("gen_ai.tool.call.id", call.CallID)))
			}
		case "turn/end":
			failure := strings.TrimPrefix(data.Reason.Kind, "completed")
			spans = append(spans, t.span(turnStart, e, "invoke_agent", "dsh", failure))
		}
	}
	return spans, nil
}

// export tries again after the failures that OTLP calls retryable.
func (c config) export(ctx context.Context, spans []span) error {
	request := wire.HTTPRequest{
		Method: "POST", URL: strings.TrimSuffix(c.Endpoint, "/") + "/v1/traces", TimeoutMs: 5000,
		Headers: map[string]string{"content-type": "application/json"}, Body: sdk.JSON(envelope(c.Service, spans)),
	}
	maps.Copy(request.Headers, c.Headers)
	for pause := 250 * time.Millisecond; ; pause *= 3 {
		response, err := sdk.Call(ctx, wire.Fetch, request)
		retryable := err != nil || slices.Contains([]int{429, 502, 503, 504}, response.Status)
		if err == nil && response.Status/100 != 2 {
			err = fmt.Errorf("the collector answered HTTP %d", response.Status)
		}
		if !retryable || pause > time.Second || sdk.Sleep(ctx, pause) != nil {
			return err
		}
	}
}
