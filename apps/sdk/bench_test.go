package sdk_test

import (
	"fmt"
	"testing"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
)

// BenchmarkPrompt runs from a prompt to the end of its turn, each in a new session.
func BenchmarkPrompt(b *testing.B) {
	clienttest.BenchReplies(b, func(b *testing.B, w *dshtest.World) {
		c, sessions := start(b, w), 0
		for b.Loop() {
			sessions++
			params := prompt("hello")
			params["sessionId"] = fmt.Sprint("session-", sessions)
			c.Send("session/prompt", params)
			c.SkipTo(`{"kind":"completed"}`)
			c.SkipTo(`"status":"idle"`)
		}
		c.ReportCPU(b)
	})
}
