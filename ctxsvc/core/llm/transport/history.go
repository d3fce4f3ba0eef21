package transport

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// maxPieceBytes bounds what is copied when a history grows.
const maxPieceBytes = 32 << 10

// history is the encoding of a conversation's last request, which the next one extends.
type history struct {
	codec    Codec
	messages []*llm.Message
	pieces   [][]byte // These are only appended to, since a request may still be reading them.
}

// EncodeHistory returns the concatenation of encode(i) for each of the request's messages, in
// pieces. It encodes only those that the codec has not met in this conversation, so encode
// may look at earlier messages but not at later ones.
func EncodeHistory(codec Codec, request *llm.Request, encode func(i int) []byte) [][]byte {
	cache := cmp.Or(request.Cache, new(llm.Cache))
	cache.Lock()
	defer cache.Unlock()
	h, ok := cache.Value.(*history)
	if !ok || h.codec != codec || !llm.Extends(request.Messages, h.messages) {
		h = &history{codec: codec}
		cache.Value = h
	}
	for i := len(h.messages); i < len(request.Messages); i++ {
		encoded := encode(i)
		if last := len(h.pieces) - 1; last >= 0 && len(h.pieces[last])+len(encoded) <= maxPieceBytes {
			h.pieces[last] = append(h.pieces[last], encoded...)
		} else {
			h.pieces = append(h.pieces, encoded)
		}
	}
	h.messages = request.Messages
	return slices.Clone(h.pieces)
}

// LoadedImage is an image with its bytes.
type LoadedImage struct {
	MediaType string
	Data      []byte
}

// LoadImages reads the images among blocks. For each that is lost or damaged, note has a line
// that tells the model so, because refusing the request would end the conversation for good.
func LoadImages(request *llm.Request, blocks []llm.Block) (images []LoadedImage, note string) {
	for _, image := range wire.ImagesIn(blocks) {
		if data, ok := loadImage(request, image); ok {
			images = append(images, LoadedImage{image.MediaType, data})
		} else {
			note += "\n[An image belongs here, but it can no longer be read.]"
		}
	}
	return images, note
}

func loadImage(request *llm.Request, image wire.Image) ([]byte, bool) {
	if request.Images == nil {
		return nil, false
	}
	data, err := request.Images(image.SHA256)
	return data, err == nil
}
