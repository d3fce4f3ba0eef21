package web

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/loop"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func TestAgentOpenedWhileTheLoopLoadsOutlivesTheRow(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Patch: "- {id: agent-loop, disabled: true}"})
	require.NoError(t, agent.DefaultsKey.Provide(tree.Context, func() (agent.Options, error) { return agent.Options{}, nil }))
	s := newServer()
	row, err := tree.Effect("row", func(c *cordis.Context) error { return s.attach(c, config{}) })
	require.NoError(t, err)
	applyLoop, err := loop.Plugin().Configure(nil)
	require.NoError(t, err)
	loading := make(chan none)
	go func() {
		_, err := tree.Mount(cordis.Plugin{Inject: loop.Plugin().Inject, Apply: func(c *cordis.Context) error {
			close(loading)
			time.Sleep(50 * time.Millisecond) // a slow load
			return applyLoop(c)
		}})
		assert.NoError(t, err)
	}()
	<-loading
	conv, err := s.conversations.Open(conversation.Target{Mode: conversation.Create, ID: "new"})
	require.NoError(t, err)
	row.Dispose()
	assert.Same(t, conv.Agent(), dshtest.Service(tree, agent.Key).Get("new"))
}
