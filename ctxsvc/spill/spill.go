// Package spill keeps what is too long to show a model where the model can read it.
package spill

import (
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service.
const Key cordis.Key[Store] = "spillStore"

// Store saves texts.
type Store interface {
	// Save returns a path that the agent's tools can read. The name ends it.
	Save(a *agent.Agent, name, text string) (path string, err error)
}

// Hint tells a model what to do with a saved text.
const Hint = "Use read with offset and limit, or grep, on that path."

// Head returns the whole characters within the first n bytes of s.
func Head(s string, n int) string {
	for n < len(s) && n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:min(n, len(s))]
}

// Tail returns the whole characters within the last n bytes of s.
func Tail(s string, n int) string {
	start := max(len(s)-n, 0)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
