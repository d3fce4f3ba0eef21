package llm_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func fork(t *testing.T, tree *dshtest.Tree, a *agent.Agent) string {
	a.Dispose()
	forked, err := dshtest.Service(tree, session.Key).Fork(a.ID(), session.ForkOptions{})
	require.NoError(t, err)
	return forked.Header.ID
}

func TestAToolsImageReachesTheModelInForksAndChildren(t *testing.T) {
	const picture = "GIF89a the pixels"
	script := modeltest.Steps(modeltest.Use("look", "{}"), modeltest.Say("seen"))
	tree := dshtest.Boot(t, dshtest.Options{Model: script})
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, tools.Tool{
		Name: "look", Description: "Looks.", Parameters: []byte(`{"type":"object"}`), Output: []byte(`{"type":"string"}`),
		Execute: func(context.Context, *tools.Call) (tools.Output, error) {
			return tools.Output{Value: "", Text: "here", Images: []wire.ImageData{{Data: []byte(picture)}}}, nil
		},
	}))
	a := tree.Agent()
	require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
	child := tree.Start(agent.Spec{Header: session.Header{ParentSession: a.ID()}, Seed: a.Session().Events()})
	require.Equal(t, session.Completed, tree.Ask(child, "and you").Kind)
	require.Equal(t, session.Completed, tree.Ask(tree.Resume(fork(t, tree, a)), "again").Kind)

	requests := tree.Model.Requests()
	require.Len(t, requests, 4)
	for _, request := range requests[1:] {
		var images []string
		for _, message := range request.Messages {
			images = append(images, message.Images...)
		}
		assert.Equal(t, []string{"data:image/gif;base64," + base64.StdEncoding.EncodeToString([]byte(picture))}, images)
	}
}

// signing is a whole protocol: it sends the messages as they are, and is answered with signed text.
type signing struct{}

func (signing) Address(*http.Request, *llm.Request, string) {}

func (signing) Encode(request *llm.Request) [][]byte { return [][]byte{jsonx.Must(request.Messages)} }

func (signing) Decode(reply *transport.Reply) error {
	return reply.Events(func(data []byte) (bool, error) {
		var event struct{ Signature json.RawMessage }
		err := json.Unmarshal(data, &event)
		block := reply.Open(llm.Text)
		reply.Grow(block, "done")
		reply.SetOpaque(block, "signing", event.Signature)
		return true, err
	})
}

func TestOpaqueDataGoesBackOnlyToItsProvider(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		fmt.Fprintf(w, "data: {\"signature\":\"signed by %s\"}\n\n", r.URL.Path[1:])
	}))
	t.Cleanup(server.Close)
	tree := dshtest.Boot(t, dshtest.Options{})
	client, err := transport.NewClient(tree.Context)
	require.NoError(t, err)
	for _, provider := range []string{"one", "two"} {
		codec := func(*llm.Request) transport.Codec { return signing{} }
		endpoint := transport.Endpoint{BaseURL: server.URL + "/" + provider, IdleTimeout: time.Minute, Codec: codec}
		resolve := func(config llm.Config) (*llm.Route, error) {
			return client.Connect(llm.Route{Config: config}, endpoint), nil
		}
		require.NoError(t, dshtest.Service(tree, llm.Key).Register(tree.Context, llm.Adapter{Provider: provider, Resolve: resolve}))
	}
	var provider string
	require.NoError(t, agent.Request.On(tree.Context, func(context.Context, agent.Step, cordis.Next[llm.Config]) (llm.Config, error) {
		return llm.Config{Provider: provider, Model: "m"}, nil
	}))
	ask := func(a *agent.Agent, chosen string) string {
		provider = chosen
		require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
		return <-bodies
	}

	a := tree.Agent()
	ask(a, "one")
	assert.Contains(t, ask(a, "one"), `"opaque":{"provider":"one","format":"signing","data":"signed by one"}`)
	assert.NotContains(t, ask(a, "two"), "signed by")
	a = tree.Resume(fork(t, tree, a))
	for chosen, other := range map[string]string{"one": "two", "two": "one"} {
		body := ask(a, chosen)
		assert.Contains(t, body, "signed by "+chosen)
		assert.NotContains(t, body, "signed by "+other)
	}
}
