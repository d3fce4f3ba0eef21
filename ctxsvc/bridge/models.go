package bridge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	defaultModelSilence = 5 * time.Minute
	maxFailureLength    = 2000
)

type modelCall = func(context.Context, wire.ModelRequest, io.Writer) (wire.ModelReply, error)

// modelProvider is the adapter for a guest's models.
type modelProvider struct {
	guest wasm.Caller
	spec  wire.ModelProvider
	call  modelCall
}

func modelAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindStreamHook(wire.ProvideModels, provideModels),
			bind(wire.ReadImage, readImage),
		},
		grants: []GrantKind{{
			Syntax: "models:NAME", Code: "MAY_PROVIDE_MODELS",
			May:    "provide the models %s/…: read each conversation that uses one, and answer it, tool calls included",
			check:  checkProviderName,
			wanted: namesOf(wire.ProvideModels),
		}},
	}
}

func checkProviderName(name string) error {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`).MatchString(name) {
		const rule = "up to 64 lower-case letters, digits, dots, hyphens and underscores"
		return fmt.Errorf("the provider's name %.80q must be %s", name, rule)
	}
	return nil
}

func provideModels(guest wasm.Caller, spec wire.ModelProvider, call modelCall) error {
	if err := checkProviderName(spec.Name); err != nil {
		return err
	}
	if !slices.Contains(grantsOf(guest, "models"), spec.Name) {
		return needsGrant("providing models", "models:"+spec.Name)
	}
	if spec.Key != "" && len(keyHosts(guest, spec.Key)) == 0 {
		return needsGrant("a provider with a key", "key:"+spec.Key+"@HOST")
	}
	for _, model := range spec.Models {
		for _, name := range append([]string{model.ID}, model.Efforts...) {
			if name != text.Line(name, 200) {
				return fmt.Errorf("the model or effort %.80q is not one short line of plain text", name)
			}
		}
	}
	p := modelProvider{guest, spec, call}
	adapter := llm.Adapter{Provider: spec.Name, Models: p.models, Resolve: p.resolve}
	return llm.Key.Use(guest.Context).Register(guest.Context, adapter)
}

func (p modelProvider) models() []llm.Model {
	models := make([]llm.Model, len(p.spec.Models))
	for i, model := range p.spec.Models {
		models[i] = llm.Model{ID: model.ID, ContextWindow: model.ContextWindow, SeesImages: model.SeesImages}
		models[i].Efforts, models[i].Reasons = model.Efforts, len(model.Efforts) > 0
	}
	return models
}

func (p modelProvider) resolve(config llm.Config) (*llm.Route, error) {
	route := &llm.Route{
		Config:  config,
		Model:   llm.Model{ID: config.Model},
		Retry:   llm.DefaultRetryPolicy(),
		KeyName: p.spec.Key,
		Encode:  func(request *llm.Request) []byte { return jsonx.Must(wireRequest(request)) },
		Stream:  p.stream,
	}
	_, route.KeyError = lookupKey(p.guest, p.spec.Key)
	for _, model := range p.models() {
		if model.ID == config.Model {
			route.Model = model
			return route, transport.CheckEffort(config, model.Efforts)
		}
	}
	return route, nil
}

func wireRequest(request *llm.Request) wire.ModelRequest {
	converted := wire.ModelRequest{
		Config:   wire.Model(request.Config),
		System:   request.System,
		Messages: request.Messages,
		Session:  request.SessionID,
		Purpose:  request.Purpose,
	}
	for _, tool := range request.Tools {
		converted.Tools = append(converted.Tools, wire.ModelTool(tool))
	}
	return converted
}

func (p modelProvider) stream(ctx context.Context, request *llm.Request) llm.Stream {
	return func(yield func(llm.Chunk) bool) {
		wanted := true
		kind, err := p.attempt(ctx, request, func(chunk llm.Chunk) bool {
			wanted = yield(chunk)
			return wanted
		})
		reason := &llm.Reason{Kind: kind}
		if err != nil && ctx.Err() != nil {
			err = llm.Cancelled.Errorf("the request was cancelled")
			reason = &llm.Reason{Kind: llm.Aborted, Failure: failureOf(err)}
		} else if err != nil {
			reason = &llm.Reason{Kind: llm.Errored, Failure: failureOf(err)}
		}
		if wanted {
			yield(llm.Chunk{Type: llm.Finish, Reason: reason})
		}
	}
}

// attempt yields every chunk but the last. The guest's items are read as a server's lines
// would be, so that its replies have the same limits and shape as any other.
func (p modelProvider) attempt(
	ctx context.Context, request *llm.Request, yield func(llm.Chunk) bool,
) (kind string, _ error) {
	silence := cmp.Or(milliseconds(p.spec.TimeoutMs), defaultModelSilence)
	ctx, dog := startWatchdog(ctx, silence, "plugin "+p.guest.Module)
	ctx = context.WithValue(ctx, modelRequestKey{p.guest.Module}, request)
	lines, items := io.Pipe()
	decoder, done := &modelDecoder{module: p.guest.Module}, make(chan struct{})
	go func() {
		defer close(done)
		var err error
		decoder.ending, err = p.call(ctx, wireRequest(request), items)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		items.CloseWithError(cmp.Or(err, errAnswered))
	}()
	defer func() {
		dog.stop()
		lines.CloseWithError(context.Canceled)
		<-done
	}()
	return transport.Decode(decoder, dog.watch(lines), yield)
}

// modelRequestKey holds the request that a guest is answering.
type modelRequestKey struct{ module string }

func readImage(ctx context.Context, guest wasm.Caller, hash string) ([]byte, error) {
	if request, ok := ctx.Value(modelRequestKey{guest.Module}).(*llm.Request); ok && request.Images != nil {
		isWanted := func(image wire.Image) bool { return image.SHA256 == hash }
		for _, message := range request.Messages {
			if slices.ContainsFunc(wire.ImagesIn(message.Content), isWanted) {
				return request.Images(hash)
			}
		}
	}
	return nil, wasm.Denied.Errorf("%.80q is not an image of a request that the plugin is answering", hash)
}

func failureOf(err error) *llm.Failure {
	failure := *llm.FailureOf(err)
	failure.Message = text.Inert(text.Clip(failure.Message, maxFailureLength))
	if failure.Code == llm.Transport || failure.Code == llm.StreamClosed {
		failure.MaxRetries = new(llm.FewRetries) // The address may simply be wrong.
	}
	return &failure
}
