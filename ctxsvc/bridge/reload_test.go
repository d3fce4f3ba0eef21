package bridge_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestOnlyANewSchemaChangesTheRequestsPrefix(t *testing.T) {
	home := t.TempDir()
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Bindings: bridge.Bindings()})
	a := tree.Agent()
	dropAndAsk := func(tool, answer string) (prefix string) {
		dshtest.WriteFile(t, filepath.Join(home, "plugins", tool+".wasm"), wasmtest.Guest{Reply: `{"value":"` + answer + `"}`,
			Manifest: `{"abi":1,"name":"g","inject":["tools"],"registrations":[{"method":"tools.register",` +
				`"payload":{"name":"` + tool + `","description":"Answers.","parameters":{"type":"object"}}}]}`}.Bytes())
		require.NoError(t, tree.Loader.Reload().Err)
		require.Equal(t, answer, tree.Call(a, tool, "{}").Text)
		require.Equal(t, session.Completed, tree.Ask(a, "go on").Kind)
		requests := tree.Model.Requests()
		var body struct {
			Tools    json.RawMessage   `json:"tools"`
			Messages []json.RawMessage `json:"messages"`
		}
		require.NoError(t, jsonx.Unmarshal(requests[len(requests)-1].Body, &body))
		return fmt.Sprintf("%s%s", body.Tools, body.Messages[:2])
	}
	headers := func() int { return len(dshtest.Logged(t, a.Session(), session.RequestHeader)) }

	dropAndAsk("first", "v1")
	prefix := dropAndAsk("second", "v1")
	assert.Equal(t, 2, headers(), "a new tool is logged")
	assert.Equal(t, prefix, dropAndAsk("first", "v2"))
	assert.Equal(t, 2, headers(), "new code is not")
	assert.NotEqual(t, prefix, dropAndAsk("third", "v1"))
	assert.Equal(t, 3, headers())
}
