package main

import (
	"context"
	"path"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/plugins-src/sdk/sdktest"
)

func TestAnUpdateThatComesTwiceIsAnsweredOnce(t *testing.T) {
	host := sdktest.Start(t, plugin(), `{"token": "1:t", "chats": [5]}`)
	sessions := sdktest.FakeSessions(host, func(prompt string) string { return "You said " + prompt })
	sent, idle := make(chan string, 2), make(chan struct{})
	var polls atomic.Int32
	sdktest.Fake(host, wire.Fetch, func(ctx context.Context, request wire.HTTPRequest) (wire.HTTPResponse, error) {
		if path.Base(request.URL) == "sendMessage" {
			m, _ := sdk.Decode[message](request.Body)
			sent <- m.Text
		} else if polls.Add(1) > 2 {
			close(idle)
			<-ctx.Done()
			return wire.HTTPResponse{}, ctx.Err()
		}
		const answer = `{"ok": true, "result": [{"update_id": 9, "message": {"chat": {"id": 5}, "text": "hi"}}]}`
		return wire.HTTPResponse{Status: 200, Body: []byte(answer)}, nil
	})

	stop := host.StartTasks()
	assert.Equal(t, "You said hi", <-sent)
	<-idle
	require.NoError(t, stop())
	assert.Len(t, sessions.Prompts(), 1)
	assert.Empty(t, sent)
}
