package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

// InvalidImage is the code for bytes that are not an image that a session can hold.
const InvalidImage fault.Code = "INVALID_IMAGE"

const maxImageBytes = 32 << 20

// ImageStore keeps the bytes of images. Each is stored once, however many sessions
// hold it, and goes with the last of them.
type ImageStore interface {
	// Put gives an image to a session whose lease the caller holds. On return it
	// survives a power cut.
	Put(id string, data []byte) error
	// Get returns an image of this session, and of no other. It fails with
	// [fs.ErrNotExist], or with [Corrupt] if the bytes do not have the hash.
	Get(id, hash string) ([]byte, error)
}

// ImageHash returns the name under which an image is stored.
func ImageHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// AddImage stores an image durably, and returns the block that a message of this
// session can then hold. It waits for the disk, so do not call it inside a [Tx].
func (s *Session) AddImage(image wire.ImageData) (llm.Block, error) {
	if len(image.Data) > maxImageBytes {
		return llm.Block{}, InvalidImage.Errorf("the image is over the limit of %d MiB", maxImageBytes>>20)
	}
	mediaType := http.DetectContentType(image.Data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return llm.Block{}, InvalidImage.Errorf("an image must be PNG, JPEG, GIF or WebP, not %s", mediaType)
	}
	s.writing.Lock() // This keeps the lease until the image is stored.
	defer s.writing.Unlock()
	if s.writer == nil {
		return llm.Block{}, NotLive.Errorf("session %s is closed", s.ID())
	}
	if err := s.service.store.Images().Put(s.ID(), image.Data); err != nil {
		return llm.Block{}, fmt.Errorf("cannot store an image of session %s: %w", s.ID(), err)
	}
	return llm.Block{Type: llm.Image, Image: &wire.Image{
		SHA256:    ImageHash(image.Data),
		MediaType: mediaType,
		Bytes:     len(image.Data),
		Width:     image.Width,
		Height:    image.Height,
	}}, nil
}

// Images returns the reader of this session's images.
func (s *Session) Images() llm.ImageReader { return ImagesOf(s.service.store, s.ID()) }

// ImagesOf returns the reader of a stored session's images.
func ImagesOf(store Store, id string) llm.ImageReader {
	return func(hash string) ([]byte, error) { return store.Images().Get(id, hash) }
}

// EachImage visits, once each, the images that events name. It passes over those that are
// lost or damaged, so that the rest of the session can still be copied.
func EachImage(events []Event, read llm.ImageReader, visit func(data []byte) error) error {
	for _, hash := range imageHashes(events) {
		data, err := read(hash)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, Corrupt) {
			continue
		} else if err != nil {
			return err
		}
		if err := visit(data); err != nil {
			return err
		}
	}
	return nil
}

// VerifyImages fails with [Corrupt] unless a stored session has every image that its events name.
func VerifyImages(store Store, id string, events []Event) error {
	for _, hash := range imageHashes(events) {
		_, err := store.Images().Get(id, hash)
		if errors.Is(err, fs.ErrNotExist) {
			return Corrupt.Errorf("image %q of session %s is missing", hash, id)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// imageHashes lists the images that events name. It looks at events of every type,
// because plugins log messages too, as the inbox does.
func imageHashes(events []Event) (hashes []string) {
	seen := map[string]bool{}
	for _, e := range events {
		if !bytes.Contains(e.Data, []byte(`"sha256"`)) {
			continue
		}
		for _, hash := range hashesIn(e.Data) {
			if !seen[hash] {
				seen[hash] = true
				hashes = append(hashes, hash)
			}
		}
	}
	return hashes
}

func hashesIn(payload []byte) (hashes []string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(payload), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return hashes
		}
		if token.Kind() != '"' {
			continue
		}
		value := token.String()
		if len(value) != 2*sha256.Size {
			continue
		}
		if at := decoder.StackPointer(); at.LastToken() == "sha256" && at.Parent().LastToken() == "image" {
			hashes = append(hashes, value)
		}
	}
}

// copyImages gives a new session, whose lease is held, the images that its first events name.
func (s *Service) copyImages(id string, events []Event, read llm.ImageReader) error {
	err := EachImage(events, read, func(data []byte) error { return s.store.Images().Put(id, data) })
	if err != nil {
		return fmt.Errorf("cannot store the images of session %s: %w", id, err)
	}
	return nil
}

// readerOf serves images that are in memory.
func readerOf(images [][]byte) llm.ImageReader {
	byHash := map[string][]byte{}
	for _, data := range images {
		byHash[ImageHash(data)] = data
	}
	return func(hash string) ([]byte, error) {
		if data, ok := byHash[hash]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}
}
