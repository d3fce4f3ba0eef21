package chat

import (
	"bytes"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// envelope is an event without its token. A server sends an event for each token, and
// most repeat the last in all else, so they need no parsing.
type envelope struct {
	block         *transport.Block // It takes the token, and is nil if there is no envelope.
	before, after []byte
}

// learn takes the envelope of an event whose only effect was to add a token to a block.
func (e *envelope) learn(data []byte, block *transport.Block, token string) {
	literal := []byte(`"` + token + `"`)
	at := bytes.Index(data, literal)
	// With no escapes the token stands there as it is, so a single match is the token.
	if at >= 0 && bytes.IndexByte(data, '\\') < 0 && !bytes.Contains(data[at+1:], literal) {
		e.block = block
		e.before, e.after = append(e.before[:0], data[:at+1]...), append(e.after[:0], data[at+1+len(token):]...)
	}
}

// open returns the token of an event that has this envelope, unless it needs decoding.
func (e *envelope) open(data []byte) (token []byte, ok bool) {
	rest, hasStart := bytes.CutPrefix(data, e.before)
	token, hasEnd := bytes.CutSuffix(rest, e.after)
	isSpecial := func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }
	return token, e.block != nil && hasStart && hasEnd && len(token) > 0 && !bytes.ContainsFunc(token, isSpecial)
}
