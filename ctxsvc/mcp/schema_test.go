package mcp

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

func decode(t *testing.T, text string) any {
	value, err := jsonx.Decode[any]([]byte(text))
	require.NoError(t, err)
	return value
}

func TestPublicName(t *testing.T) {
	fits := strings.Repeat("a", 56)
	assert.Equal(t, "mcp__s__"+fits, publicName("s", fits))
	assert.Regexp(t, `^mcp__s__a{43}_[0-9a-f]{12}$`, publicName("s", fits+"a"))
	assert.NotEqual(t, publicName("s", "读"), publicName("s", "写"))
}

func TestSchemasPassThroughWhole(t *testing.T) {
	const written = `{"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}},
		"$defs": {"n": {"type": ["integer", "null"], "maximum": 3}}}`
	remote := &sdk.Tool{InputSchema: decode(t, written), OutputSchema: decode(t, written)}
	assert.JSONEq(t, written, string(parameters(remote)))
	assert.JSONEq(t, `{"type": "object", "properties": {}}`, string(parameters(&sdk.Tool{})))

	output, err := schema.Compile(outputSchema(remote))
	require.NoError(t, err)
	assert.EqualError(t, output.Validate([]byte(`{"content": [], "structuredContent": {"n": 4}}`)),
		`structuredContent.n must satisfy "maximum": 3`)
}
