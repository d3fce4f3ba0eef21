package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/plugins-src/sdk/sdktest"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/schema"
)

func start(t *testing.T, setup func(*sdk.Registry)) *sdktest.Host {
	return sdktest.Start(t, sdk.Plugin[struct{}]{Name: "p", Setup: func(r *sdk.Registry, _ struct{}) error { setup(r); return nil }}, "")
}

func withTool[V any](t *testing.T, run func(context.Context) (V, error)) *sdktest.Host {
	return start(t, func(r *sdk.Registry) {
		sdk.Tool(r, wire.Tool{Name: "t"}, func(ctx context.Context, _ struct{}) (V, error) { return run(ctx) })
	})
}

func TestANilSliceOrMapFitsItsSchema(t *testing.T) {
	type inner struct{ List []int }
	type value struct {
		inner
		Map     map[string]int
		Nested  []inner
		Pointer *inner
		Bytes   []byte
		Raw     json.RawMessage
		Left    []int `json:",omitzero"`
		Empty   []int `json:",omitempty"`
	}
	held := value{Nested: []inner{{}}, Pointer: new(inner)}
	output, err := withTool(t, func(context.Context) (value, error) { return held, nil }).Tool("t", "{}")
	require.NoError(t, err)
	assert.Equal(t, `{"List":[],"Map":{},"Nested":[{"List":[]}],"Pointer":{"List":[]},"Bytes":"","Raw":null}`, output.Text)
	assert.NoError(t, schema.For[value]().Validate(output.Value))
	assert.Equal(t, value{Nested: []inner{{}}, Pointer: new(inner)}, held, "the tool's own value is left alone")

	output, err = withTool(t, func(context.Context) ([]string, error) { return nil, nil }).Tool("t", "{}")
	require.NoError(t, err)
	assert.Equal(t, "[]", output.Text)
}

func TestFakesAnswerHostCalls(t *testing.T) {
	const double abi.Method[int, int] = "plugin:maths/double"
	host := withTool(t, func(ctx context.Context) (int, error) {
		n, err := sdk.Update(ctx, "n", func(n *int) { *n++ })
		if err = errors.Join(err, sdk.Sleep(ctx, time.Hour)); err != nil {
			return 0, err
		}
		return sdk.Call(ctx, double, n)
	})
	_, err := host.Tool("t", "{}")
	assert.ErrorContains(t, err, "no fake for plugin:maths/double")
	sdktest.Fake(host, double, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	output, err := host.Tool("t", "{}")
	require.NoError(t, err)
	assert.Equal(t, "4", output.Text)
}

func TestAListenerRunsNextAndDispatches(t *testing.T) {
	const asked sdk.Event[string, *bool] = "plugin:p/asked"
	host := start(t, func(r *sdk.Registry) {
		sdk.Want(r, "messages")
		sdk.Listen(r, asked, func(context.Context, string) (*bool, error) { return new(true), nil })
		sdk.Register(r, wire.PreExecute, sdk.Only("*"), func(ctx context.Context, call wire.ToolUse) (wire.Decision, error) {
			decision, nextErr := sdk.Next[wire.Decision](ctx)
			deny, err := sdk.Dispatch(ctx, wire.Serial, asked, call.Name, new(false))
			decision.Deny = err != nil || *deny
			return decision, errors.Join(nextErr, err)
		})
	})
	sdktest.Fake(host, wire.Next, func(context.Context, abi.None) (json.RawMessage, error) {
		return sdk.JSON(wire.Decision{Reason: "later"}), nil
	})
	sdktest.Fake(host, wire.Dispatch, func(ctx context.Context, d wire.Dispatching) (json.RawMessage, error) {
		return sdktest.Invoke(ctx, host, wire.Listen, d.Name, d.Payload)
	})
	decision, err := sdktest.Invoke(t.Context(), host, wire.PreExecute, "", wire.ToolUse{Name: "bash"})
	require.NoError(t, err)
	assert.Equal(t, wire.Decision{Deny: true, Reason: "later"}, decision)
	assert.Equal(t, abi.Registration{Method: "grants.want", Payload: sdk.JSON("messages")}, host.Manifest.Registrations[0])
}

func TestAWorkflowToolRunsAtOnceOrAsAJob(t *testing.T) {
	type arguments struct{ Later bool }
	host := start(t, func(r *sdk.Registry) {
		sdk.WorkflowTool(r, wire.Tool{Name: "t"}, func(_ context.Context, a arguments) (sdk.Plan, error) {
			return sdk.Plan{WorkflowRequest: wire.WorkflowRequest{Script: "return 7"}, Background: a.Later}, nil
		}, func(_ wire.WorkflowRequest, run wire.WorkflowResult) (sdk.Conclusion[int], error) {
			n, err := sdk.Decode[int](run.Value)
			return sdk.Conclusion[int]{Result: n, Text: "seven"}, err
		})
	})
	sdktest.FakeStream(host, wire.RunWorkflow, func(_ context.Context, request wire.WorkflowRequest, send func(wire.WorkflowEvent)) (wire.WorkflowResult, error) {
		assert.Equal(t, wire.WorkflowRequest{Script: "return 7", Tool: "t", Record: true}, request)
		send(wire.WorkflowEvent{Kind: wire.WorkflowStart})
		return wire.WorkflowResult{RunID: "r", Value: sdk.JSON(7)}, nil
	})
	output, err := host.Tool("t", `{"Later": false}`)
	require.NoError(t, err)
	assert.Equal(t, wire.ToolOutput{Value: []byte(`{"runId":"r","agentsStarted":0,"result":7}`), Text: "seven"}, output)

	sdktest.Fake(host, wire.StartJob, func(ctx context.Context, job wire.Job) (wire.StartedJob, error) {
		text, err := sdktest.Invoke(ctx, host, wire.RegisterJob, "", job.Input)
		return wire.StartedJob{JobID: job.Kind + "-" + text, RunID: "r"}, err
	})
	output, err = host.Tool("t", `{"Later": true}`)
	require.NoError(t, err)
	assert.Equal(t, wire.ToolOutput{Value: []byte(`{"runId":"r","jobId":"t-seven"}`), Text: "started background job t-seven (run r)"}, output)
}

func TestStoredStateLoads(t *testing.T) {
	output, err := withTool(t, func(ctx context.Context) ([]string, error) {
		if err := sdk.Store(ctx, "k", []string{"kept"}); err != nil {
			return nil, err
		}
		return sdk.Load[[]string](ctx, "k")
	}).Tool("t", "{}")
	require.NoError(t, err)
	assert.Equal(t, `["kept"]`, output.Text)
}

func TestCancellationReachesAFake(t *testing.T) {
	host := withTool(t, func(ctx context.Context) (string, error) { return sdk.Session(ctx), sdk.Sleep(ctx, time.Hour) })
	ctx, cancel := context.WithCancel(t.Context())
	sdktest.Fake(host, abi.Sleep, func(ctx context.Context, _ int64) (abi.None, error) {
		cancel()
		<-ctx.Done()
		return abi.None{}, nil
	})
	output, err := sdktest.Invoke(ctx, host, wire.RegisterTool, "t", wire.ToolCall{Args: sdk.JSON(struct{}{}), Session: "s"})
	require.NoError(t, err)
	assert.Equal(t, "s", output.Shown())
}
