package acp_test

import (
	"testing"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
)

// BenchmarkPrompt opens a session, prompts it, reads up to the response and closes it.
func BenchmarkPrompt(b *testing.B) {
	clienttest.BenchReplies(b, func(b *testing.B, w *dshtest.World) {
		e := open(b, w)
		e.Check = nil
		for b.Loop() {
			e.Seen = nil
			e.newSession()
			e.begin("hello")
			e.SkipTo(`"stopReason":"end_turn"`)
			e.Call("session/close", object{"sessionId": e.session})
		}
		e.ReportCPU(b)
	})
}
