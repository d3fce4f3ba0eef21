package acp_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestAPromptMayHoldOnlyImages(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("seen")))
	e := open(t, w)
	file := object{"uri": "file:///a.png", "mimeType": "image/png", "blob": modeltest.PNG(4, 4)}
	blocks := []object{
		{"type": "image", "mimeType": "image/png", "data": modeltest.PNG(3, 2)},
		{"type": "resource", "resource": file},
	}
	response := e.Call("session/prompt", object{"sessionId": e.session, "prompt": blocks})
	assert.Equal(t, "end_turn", response.Text("result.stopReason"))
	assert.Equal(t, 2, strings.Count(string(w.Model.Requests()[0].Body), "data:image/png;base64,"))
}
