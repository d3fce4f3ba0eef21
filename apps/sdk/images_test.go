package sdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestAPromptMayHoldImages(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("seen")))
	c := start(t, w)
	c.Call("initialize", object{"cwd": w.Cwd, "provider": "deepseek-official", "model": "deepseek-flash"})
	send := func(data []byte) (problem string) {
		blocks := []object{{"type": "image", "data": data}, {"type": "text", "text": "What is this?"}}
		return c.Call("session/prompt", object{"sessionId": "mine", "contentBlocks": blocks}).Text("error.message")
	}
	assert.Contains(t, send([]byte("text")), "contentBlocks[0]: it is not a PNG")
	send(modeltest.PNG(3, 2))
	c.Until("params.event.type", "turn/end")
	assert.Regexp(t, `data:image/png;base64,.*What is this\?`, string(w.Model.Requests()[0].Body))
}
