package web

import (
	"bytes"
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/picture"
	"github.com/dsh-go/dsh/runtime/fault"
)

// maxUploads bounds the memory of images that were attached and perhaps never sent.
const maxUploads = 2 * conversation.MaxImages

// uploads holds the latest attached images, since a draft may belong to no session yet.
type uploads struct {
	mu     sync.Mutex
	images []upload
}

type upload struct {
	hash string
	conversation.Image
}

func (u *uploads) add(image conversation.Image) (hash string) {
	hash = session.ImageHash(image.Data)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.images = append(u.images, upload{hash, image})
	u.images = slices.Delete(u.images, 0, max(0, len(u.images)-maxUploads))
	return hash
}

func (u *uploads) find(hash string) (conversation.Image, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, held := range u.images {
		if held.hash == hash {
			return held.Image, true
		}
	}
	return conversation.Image{}, false
}

type imageRef struct {
	ref
	SHA256 string `json:"sha256"`
}

func (s *server) serveUpload(w http.ResponseWriter, r *http.Request) {
	data, err := readBody(w, r, picture.MaxFileBytes)
	if err != nil {
		reply(w, nil, err)
		return
	}
	image, err := conversation.ReadImage(r.URL.Query().Get("name"), bytes.NewReader(data))
	if err != nil {
		reply(w, nil, err)
		return
	}
	reply(w, imageRef{SHA256: s.uploads.add(image)}, nil)
}

// imageData returns an upload, or else an image that the session holds.
func (s *server) imageData(in imageRef) ([]byte, error) {
	if image, ok := s.uploads.find(in.SHA256); ok {
		return image.Data, nil
	}
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return nil, err
	}
	data, err := session.ImagesOf(store, in.Session)(in.SHA256)
	if err != nil {
		return nil, fault.Code("IMAGE_GONE").Errorf("an image is no longer there: remove it and attach it again")
	}
	return data, nil
}

// image answers with a data URL, because an img element cannot send the key.
func (s *server) image(_ context.Context, in imageRef) (document, error) {
	data, err := s.imageData(in)
	if err != nil {
		return document{}, err
	}
	return document{"data:" + http.DetectContentType(data) + ";base64," + base64.StdEncoding.EncodeToString(data)}, nil
}

// attached returns the images of a message. After a restart, one that is sent again finds them in its session.
func (s *server) attached(to ref, hashes []string) ([]conversation.Image, error) {
	if err := conversation.CheckImageCount(len(hashes)); err != nil {
		return nil, err
	}
	images := make([]conversation.Image, len(hashes))
	for i, hash := range hashes {
		data, err := s.imageData(imageRef{to, hash})
		if err != nil {
			return nil, err
		}
		if images[i], err = conversation.ReadImage(hash, bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	return images, nil
}
