package acp_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
)

type (
	object = clienttest.Object
	frame  = clienttest.Frame
)

// protocol compiles the protocol's own schema, which comes with its Go library. The
// result takes {method: params or result}.
var protocol = sync.OnceValues(func() (*jsonschema.Resolved, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk").Output()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema", "schema.json"))
	if err != nil {
		return nil, err
	}
	var published jsonschema.Schema
	if err := json.Unmarshal(data, &published); err != nil {
		return nil, err
	}
	sent := jsonschema.Schema{Defs: published.Defs, Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for name, definition := range published.Defs {
		if method, ok := definition.Extra["x-method"].(string); ok && (definition.Extra["x-side"] == "agent") == strings.HasSuffix(name, "Response") {
			sent.Properties[method] = &jsonschema.Schema{Ref: "#/$defs/" + name}
		}
	}
	return sent.Resolve(nil)
})

// editor is a client that holds every frame against the schema.
type editor struct {
	*clienttest.Client
	t       testing.TB
	w       *dshtest.World
	session string
}

func connect(t testing.TB, w *dshtest.World) *editor {
	schema, err := protocol()
	require.NoError(t, err)
	e := &editor{Client: clienttest.Start(t, w, "--profile", "acp"), t: t, w: w}
	e.Check = func(f frame, answers string) {
		if method := f.Text("method"); method != "" {
			assert.NoError(t, schema.Validate(object{method: f["params"]}))
		} else if f["error"] == nil {
			assert.NoError(t, schema.Validate(object{answers: f["result"]}))
		}
	}
	require.EqualValues(t, 1, e.Call("initialize", object{"protocolVersion": 1}).Get("result.protocolVersion"))
	return e
}

// open connects and starts a session.
func open(t testing.TB, w *dshtest.World) *editor {
	e := connect(t, w)
	e.newSession()
	return e
}

func (e *editor) newSession(servers ...object) {
	response := e.Call("session/new", object{"cwd": e.w.Cwd, "mcpServers": servers})
	e.session = response.Text("result.sessionId")
	require.NotEmpty(e.t, e.session, response)
}

func (e *editor) begin(text string) int {
	return e.Send("session/prompt", object{"sessionId": e.session, "prompt": []object{{"type": "text", "text": text}}})
}

// prompt returns the stop reason, or else the error.
func (e *editor) prompt(text string) string { return e.outcome(e.begin(text)) }

func (e *editor) outcome(id int) string {
	response := e.Response(id)
	return response.Text("result.stopReason") + response.Text("error.message")
}

func (e *editor) cancel() {
	e.Write(object{"method": "session/cancel", "params": object{"sessionId": e.session}})
}

func (e *editor) choose(request frame, option string) {
	e.Write(object{"id": request["id"], "result": object{"outcome": object{"outcome": "selected", "optionId": option}}})
}

func (e *editor) updates(kind string) (updates []frame) {
	for _, f := range e.All("params.update.sessionUpdate", kind) {
		updates = append(updates, f.Get("params.update").(object))
	}
	return updates
}

// messages joins the chunks of a kind by their message id.
func (e *editor) messages(kind string) (texts []string) {
	last := ""
	for _, update := range e.updates(kind) {
		if id := update.Text("messageId"); id != last {
			texts, last = append(texts, ""), id
		}
		texts[len(texts)-1] += update.Text("content.text")
	}
	return texts
}

// calls folds the updates of tool calls, as an editor does.
func (e *editor) calls() []frame {
	calls := e.updates("tool_call")
	for _, update := range e.updates("tool_call_update") {
		for _, call := range calls {
			for field, value := range update {
				if call["toolCallId"] == update["toolCallId"] && field != "sessionUpdate" {
					call[field] = value
				}
			}
		}
	}
	return calls
}

func patch(t *testing.T, w *dshtest.World, content string) {
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), content)
}
