package slots

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const maxPageBytes = 1 << 20 // of a page, and of each message to or from it

// AddPage adds a page as an effect of c. Serve answers the calls of its script, and may be nil.
func (s *Service) AddPage(
	c *cordis.Context, page wire.FramedPage, serve func(context.Context, json.RawMessage) (json.RawMessage, error),
) error {
	if len(page.HTML) > maxPageBytes {
		return wire.OverLimit.Errorf("the page %.80q is larger than the limit of %d MiB", page.Name, maxPageBytes>>20)
	}
	digest := sha256.Sum256([]byte(page.HTML))
	e := &entry{Slot: Slot{Title: page.Title}, html: page.HTML, digest: hex.EncodeToString(digest[:8]), serve: serve}
	return s.add(c, &s.pages, "page", page.Name, e)
}

// HTML returns a page's document, which only a sandboxed frame may be given.
func (s *Service) HTML(id string) (string, error) {
	e, err := find(&s.pages, id)
	if err != nil {
		return "", err
	}
	return e.html, nil
}

// CallPage takes a message from a page's script to its plugin.
func (s *Service) CallPage(ctx context.Context, id string, message json.RawMessage) (json.RawMessage, error) {
	e, err := find(&s.pages, id)
	switch {
	case err != nil:
		return nil, err
	case e.serve == nil:
		return nil, Invalid.Errorf("the page %s takes no calls", id)
	case len(message) > maxPageBytes:
		return nil, errLargeMessage()
	}
	reply, err := within(ctx, actionTimeouts*s.timeout(), func(ctx context.Context) (json.RawMessage, error) {
		return e.serve(ctx, message)
	})
	if len(reply) > maxPageBytes {
		return nil, errLargeMessage()
	}
	return reply, err
}

func errLargeMessage() error {
	return wire.OverLimit.Errorf("a page's message or its answer is larger than the limit of %d MiB", maxPageBytes>>20)
}
