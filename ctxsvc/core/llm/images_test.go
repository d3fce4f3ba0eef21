package llm

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

func resultWithImage(bytes int) *Message {
	return NewToolResult("call", "text", false, Block{Type: Image, Image: &wire.Image{Bytes: bytes}})
}

func TestAModelThatCannotSeeGetsANote(t *testing.T) {
	request := &Request{Messages: []*Message{resultWithImage(1)}, Cache: new(Cache)}
	result := request.withFittingImages(false).Messages[0].Content[0]
	assert.Equal(t, "text"+unseenNote, Join(result.Content, Text))
	assert.Len(t, wire.ImagesIn(request.withFittingImages(true).Messages[0].Content), 1, "the log keeps it")
}

func TestRequestsKeepTheirLatestImagesWithinTheLimits(t *testing.T) {
	for _, largest := range []int{100, 2 << 20} {
		random, request := rand.New(rand.NewPCG(1, 2)), &Request{Cache: new(Cache)}
		var last []*Message
		rewrites := 0
		for range 200 {
			request.Messages = append(request.Messages, resultWithImage(1+random.IntN(largest)))
			sent := request.withFittingImages(true).Messages
			count, bytes := 0, 0
			for _, message := range sent {
				for _, image := range wire.ImagesIn(message.Content) {
					count, bytes = count+1, bytes+image.Bytes
				}
			}
			require.LessOrEqual(t, count, maxRequestImages)
			require.LessOrEqual(t, bytes, maxRequestImageBytes)
			require.Same(t, request.Messages[len(sent)-1], sent[len(sent)-1])
			if !Extends(sent, last) {
				rewrites++
			}
			last = sent
		}
		assert.Equal(t, last, (&Request{Messages: request.Messages}).withFittingImages(true).Messages, "a resume sends the same")
		assert.Less(t, rewrites, 40)
	}
}
