package llm

import (
	"cmp"
	"context"
	"slices"
)

// keepOpaqueApart wraps a provider's route so that the opaque data in its replies is marked as
// its own, and so that it never sees another's. No adapter has to remember either rule.
func keepOpaqueApart(route Route, provider string) *Route {
	encode, stream := route.Encode, route.Stream
	if encode != nil {
		route.Encode = func(request *Request) []byte { return encode(request.visibleTo(provider)) }
	}
	route.Stream = func(ctx context.Context, request *Request) Stream {
		chunks := stream(ctx, request.visibleTo(provider))
		return func(yield func(Chunk) bool) {
			chunks(func(chunk Chunk) bool { return yield(markOpaque(chunk, provider)) })
		}
	}
	return &route
}

func markOpaque(chunk Chunk, provider string) Chunk {
	if chunk.Block == nil || chunk.Block.Opaque == nil {
		return chunk
	}
	block, opaque := *chunk.Block, *chunk.Block.Opaque
	opaque.Provider = provider
	block.Opaque = &opaque
	chunk.Block = &block
	return chunk
}

// filteredHistory is a conversation as one provider last saw it. Keeping it gives an
// adapter the very same messages next time, which is how it knows what it has encoded.
type filteredHistory struct {
	provider        string
	logged, visible []*Message
}

// visibleTo returns the request without the opaque data of other providers.
func (r *Request) visibleTo(provider string) *Request {
	cache := cmp.Or(r.Cache, new(Cache))
	cache.Lock()
	defer cache.Unlock()
	history := &cache.filtered
	if history.provider != provider || !Extends(r.Messages, history.logged) {
		*history = filteredHistory{provider: provider}
	}
	for _, message := range r.Messages[len(history.logged):] {
		history.visible = append(history.visible, withoutForeignData(message, provider))
	}
	history.logged = r.Messages

	request := *r
	request.Messages = slices.Clip(history.visible)
	return &request
}

func withoutForeignData(message *Message, provider string) *Message {
	isForeign := func(block Block) bool { return block.Opaque != nil && block.Opaque.Provider != provider }
	if !slices.ContainsFunc(message.Content, isForeign) {
		return message
	}
	copied := *message
	copied.Content = slices.Clone(message.Content)
	for i, block := range copied.Content {
		if isForeign(block) {
			copied.Content[i].Opaque = nil
		}
	}
	return &copied
}

// Extends reports whether messages starts with the very same messages as earlier.
func Extends(messages, earlier []*Message) bool {
	return len(earlier) <= len(messages) && slices.Equal(earlier, messages[:len(earlier)])
}
