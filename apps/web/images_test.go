package web_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// giveScript makes the event of a paste or a drop, with one file.
const giveScript = `(kind, name, base64) => {
	const data = new DataTransfer()
	data.items.add(new File([Uint8Array.from(atob(base64), c => c.charCodeAt(0))], name, { type: 'image/png' }))
	const init = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true }
	document.getElementById('message').dispatchEvent(new (kind === 'paste' ? ClipboardEvent : DragEvent)(kind, init))
}`

func TestImagesInChromium(t *testing.T) {
	browser := startBrowser(t)
	s := serve(t, modeltest.Steps(modeltest.Say("Two black boxes.")))
	p := s.open(browser)
	expect := func(within, widths string) {
		const script = `within => [...document.querySelectorAll(within + ' img')].map(img => img.naturalWidth).join()`
		p.until(func() bool { return p.eval(script, within) == widths }, within+" has images of the widths "+widths)
	}
	give := func(kind, name string, data []byte) {
		p.eval(giveScript, kind, name, base64.StdEncoding.EncodeToString(data))
	}
	p.see("#message", "")
	give("paste", "notes.png", []byte("not an image"))
	p.see(".toasts .failed", "notes.png")
	give("paste", "a.png", modeltest.PNG(300, 200))
	expect(".composer", "300")
	give("drop", "b.png", modeltest.PNG(50, 50))
	expect(".composer", "300,50")
	give("drop", "c.png", modeltest.PNG(4000, 1000))
	expect(".composer", "300,50,2000")
	p.click(".attached:nth-child(2) > button:last-child", "")
	expect(".composer", "300,2000")

	p.say("What are these?")
	p.see(".assistant", "Two black boxes.")
	expect(".user", "300,2000")
	expect(".composer", "")
	sent := 0
	for _, request := range s.Model.Requests() {
		sent += strings.Count(string(request.Body), "data:image/png;base64,")
	}
	assert.Equal(t, 2, sent)
}
