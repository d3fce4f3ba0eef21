package sdk_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/plugins-src/sdk/sdktest"
	"github.com/dsh-go/dsh/runtime/abi"
)

func TestAStreamingPluginRunsUnderSdktest(t *testing.T) {
	relay := func(ctx context.Context, _ wire.ModelRequest, send func(wire.ModelChunk) error) (wire.ModelReply, error) { //nolint:unparam // ProvideModels fixes the type.
		var none wire.ModelReply
		response, err := sdk.Open(ctx, wire.HTTPRequest{})
		if err != nil {
			return none, err
		}
		body, err := io.ReadAll(response)
		for _, letter := range string(body) {
			assert.NoError(t, send(wire.ModelChunk{Text: string(letter)}))
		}
		return none, err
	}
	host := sdktest.Start(t, sdk.Plugin[struct{}]{Setup: func(r *sdk.Registry, _ struct{}) error {
		sdk.RegisterStream(r, wire.ProvideModels, wire.ModelProvider{Name: "relay"}, relay)
		return nil
	}}, "")
	sdktest.FakePaced(host, wire.FetchStream, func(_ context.Context, _ wire.HTTPRequest, send func(wire.HTTPPiece)) (abi.None, error) {
		send(wire.HTTPPiece{Status: 200})
		send(wire.HTTPPiece{Data: []byte("\"\xc3")})
		send(wire.HTTPPiece{Data: []byte("\xa9\n")})
		return abi.None{}, nil
	})
	chunks, _, err := sdktest.InvokeStream(t.Context(), host, wire.ProvideModels, "relay", wire.ModelRequest{})
	require.NoError(t, err)
	assert.Equal(t, []wire.ModelChunk{{Text: `"`}, {Text: "é"}, {Text: "\n"}}, chunks)
}
