// Package turns prepares a conversation for the protocols that check its form: roles take
// turns, nothing is blank, and each call has an id of its own. Any provider may have written it.
package turns

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const maxNameLength = 64

// Conversation is a request's messages, grouped into turns.
type Conversation struct {
	request *llm.Request
	replay  Replay
	starts  []int // These are the indexes of the messages that begin a turn.
}

// Replay says which opaque data a protocol takes back.
type Replay struct {
	Format   string
	AnyModel bool // The server itself sorts out what another of its models wrote.
}

// Turn is what one side says before the other speaks.
type Turn struct {
	Role llm.Role
	// Blocks has no blank text, and only such reasoning as has opaque data. Results come first, and
	// have the Name of their call. The Arguments of a call are a JSON object.
	Blocks []llm.Block
}

// Of groups the messages of a request. A reply that has no text and no call is left out.
func Of(request *llm.Request, replay Replay) Conversation {
	c := Conversation{request: request, replay: replay}
	var speaker llm.Role
	for i, m := range request.Messages {
		isSilent := m.Role == llm.Assistant && !slices.ContainsFunc(m.Content, isAnswer)
		if !isSilent && m.Role != speaker {
			c.starts = append(c.starts, i)
			speaker = m.Role
		}
	}
	return c
}

func isAnswer(block llm.Block) bool {
	return block.Type == llm.ToolCall || block.Type == llm.Text && strings.TrimSpace(block.Text) != ""
}

// Len counts the turns.
func (c Conversation) Len() int { return len(c.starts) }

// Turn returns the nth turn.
func (c Conversation) Turn(n int) Turn {
	start, end := c.starts[n], len(c.request.Messages)
	if n+1 < c.Len() {
		end = c.starts[n+1]
	}
	turn := Turn{Role: c.request.Messages[start].Role}
	if turn.Role == llm.User {
		turn.Blocks = c.userBlocks(start, end)
		return turn
	}
	for i := start; i < end; i++ {
		turn.Blocks = append(turn.Blocks, c.replyBlocks(i)...)
	}
	return turn
}

func (c Conversation) userBlocks(start, end int) []llm.Block {
	var results, own []llm.Block
	for _, m := range c.request.Messages[start:end] {
		if m.Role != llm.User {
			continue
		}
		for _, block := range m.Content {
			switch {
			case block.Type == llm.ToolResult:
				results = append(results, c.result(block, start))
			case block.Type == llm.Image || isAnswer(block):
				own = append(own, block)
			}
		}
	}
	if len(results)+len(own) == 0 {
		return []llm.Block{{Type: llm.Text, Text: "(empty message)"}}
	}
	return append(results, own...)
}

// result gives a result the id and name with which its call is sent.
func (c Conversation) result(result llm.Block, before int) llm.Block {
	if i, call := c.findCall(result.ToolCallID, before); i >= 0 {
		result.ToolCallID, result.Name = c.callID(call.ID, i), plainName(call.Name)
	}
	return result
}

// findCall returns the last call with an id and the index of its message, or -1.
func (c Conversation) findCall(id string, before int) (int, *llm.Block) {
	for i, m := range slices.Backward(c.request.Messages[:before]) {
		for j := range m.Content {
			if block := &m.Content[j]; block.ID == id && block.Type == llm.ToolCall {
				return i, block
			}
		}
	}
	return -1, nil
}

// callID keeps the id of a call in the ith message if every protocol would take it. Some
// servers number the calls of each reply from 0, and others put dots and colons in their ids.
func (c Conversation) callID(id string, i int) string {
	if earlier, _ := c.findCall(id, i); earlier < 0 && id == plainName(id) {
		return id
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", i, id))
	return fmt.Sprintf("call_%x", hash[:12])
}

// plainName returns 1 to 64 letters, digits, underscores and dashes. A model may have called any name.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), maxNameLength)], "_")
}

func (c Conversation) replyBlocks(i int) (blocks []llm.Block) {
	m := c.request.Messages[i]
	isReadable := c.replay.AnyModel || m.Source.Model == c.request.Config.Model
	answered := 0
	for _, block := range m.Content {
		if block.Opaque != nil && (block.Opaque.Format != c.replay.Format || !isReadable) {
			block.Opaque = nil
		}
		if block.Type == llm.ToolCall {
			block.ID, block.Name = c.callID(block.ID, i), plainName(block.Name)
			block.Arguments = chat.ObjectOrEmpty(block.Arguments)
		}
		if isAnswer(block) {
			blocks = append(blocks, block)
			answered = len(blocks)
		} else if block.Type == llm.Reasoning && block.Opaque != nil {
			blocks = append(blocks, block)
		}
	}
	return blocks[:answered] // Servers refuse reasoning that led to nothing.
}

// Body returns the object options with one more member, the list of what encode makes of each turn.
// The last few turns, one at least, are encoded anew for each request, and the others only once.
func Body[Item any](
	codec transport.Codec, c Conversation, options any, member string, few int, encode func(n int) []Item,
) [][]byte {
	settled := max(c.Len()-few, 0)
	var list [][]byte
	if settled > 0 {
		// A turn is complete, and is encoded, when the next one begins.
		earlier := *c.request
		earlier.Messages = earlier.Messages[:c.starts[settled]+1]
		list = transport.EncodeHistory(codec, &earlier, func(i int) []byte {
			if next, begins := slices.BinarySearch(c.starts, i); begins && next > 0 {
				return chat.EncodeMessages(encode(next - 1)...)
			}
			return nil
		})
	}
	for n := settled; n < c.Len(); n++ {
		list = append(list, chat.EncodeMessages(encode(n)...))
	}
	list = slices.DeleteFunc(list, func(piece []byte) bool { return len(piece) == 0 })
	if len(list) > 0 {
		list[0] = list[0][1:] // The first item needs no comma before it.
	}
	head := jsonx.Must(options)
	head = fmt.Appendf(head[:len(head)-1], `,%q:[`, member)
	return slices.Concat([][]byte{head}, list, [][]byte{[]byte("]}")})
}

// Content returns the text and the images of a block of the user's, or of a result.
func Content(request *llm.Request, block llm.Block) (string, []transport.LoadedImage) {
	images, note := transport.LoadImages(request, []llm.Block{block})
	if block.Type != llm.ToolResult {
		return block.Text + note, images
	}
	text := llm.Join(block.Content, llm.Text) + note
	if strings.TrimSpace(text) == "" {
		text = "(no output)"
	}
	return text, images
}

// Opaque returns what a decoder kept with a block, or the zero value.
func Opaque[T any](block llm.Block) (kept T) {
	if block.Opaque != nil {
		kept, _ = jsonx.Decode[T](block.Opaque.Data) // Damaged data is as good as none.
	}
	return kept
}
