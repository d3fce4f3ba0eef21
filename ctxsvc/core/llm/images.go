package llm

import (
	"cmp"
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// What one request may hold. Gemini takes 20 MB, of which Base64 costs a quarter, and Anthropic 100 images.
const (
	maxRequestImages     = 80
	maxRequestImageBytes = 12 << 20
)

// The notes that take the place of an image.
const (
	unseenNote  = "\n[An image is attached here, but this model cannot see images.]"
	droppedNote = "\n[An image was here. It is left out, because the request has room only for later ones.]"
)

// limitImages wraps a route so that it is sent only the images that it can take. A
// refusal would end the conversation for good, since every later request has them too.
func limitImages(route Route) *Route {
	encode, stream, sees := route.Encode, route.Stream, route.SeesImages
	if encode != nil {
		route.Encode = func(request *Request) []byte { return encode(request.withFittingImages(sees)) }
	}
	route.Stream = func(ctx context.Context, request *Request) Stream {
		return stream(ctx, request.withFittingImages(sees))
	}
	return &route
}

// imageHistory is a conversation with notes for some of its images. It is kept for the
// same reason as [filteredHistory].
type imageHistory struct {
	sees            bool
	logged, visible []*Message
	count, bytes    int // These measure the images in visible.
}

func (r *Request) withFittingImages(sees bool) *Request {
	cache := cmp.Or(r.Cache, new(Cache))
	cache.Lock()
	defer cache.Unlock()
	history := &cache.images
	if history.sees != sees || !Extends(r.Messages, history.logged) {
		*history = imageHistory{sees: sees}
	}
	for _, message := range r.Messages[len(history.logged):] {
		history.add(message)
	}
	history.logged = r.Messages

	request := *r
	request.Messages = slices.Clip(history.visible)
	return &request
}

func (h *imageHistory) add(message *Message) {
	for _, image := range wire.ImagesIn(message.Content) {
		h.count++
		h.bytes += image.Bytes
	}
	if !h.sees {
		message = h.shed(message, 0, unseenNote)
	} else if h.exceeds(1) {
		// Each change to earlier messages loses the provider's cache, so it frees half the room.
		h.visible = slices.Clone(h.visible)
		for i, earlier := range h.visible {
			h.visible[i] = h.shed(earlier, 0.5, droppedNote)
		}
		message = h.shed(message, 1, droppedNote)
	}
	h.visible = append(h.visible, message)
}

func (h *imageHistory) exceeds(share float64) bool {
	return float64(h.count) > share*maxRequestImages || float64(h.bytes) > share*maxRequestImageBytes
}

// shed puts notes in the place of a message's images until the history is within a share of the limits.
func (h *imageHistory) shed(message *Message, share float64, note string) *Message {
	if !h.exceeds(share) || len(wire.ImagesIn(message.Content)) == 0 {
		return message
	}
	copied := *message
	copied.Content = h.shedBlocks(message.Content, share, note)
	return &copied
}

func (h *imageHistory) shedBlocks(blocks []Block, share float64, note string) []Block {
	blocks = slices.Clone(blocks)
	for i, block := range blocks {
		blocks[i].Content = h.shedBlocks(block.Content, share, note)
		if block.Type == Image && block.Image != nil && h.exceeds(share) {
			h.count--
			h.bytes -= block.Image.Bytes
			blocks[i] = Block{Type: Text, Text: note}
		}
	}
	return blocks
}
