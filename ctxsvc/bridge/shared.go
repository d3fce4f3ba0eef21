package bridge

import (
	"sync"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// shared is what the registrations of one guest have in common, across swaps.
type shared struct {
	methods   cordis.Registry[handler]
	service   *cordis.Effect            // provides methods
	subagents map[string]*cordis.Effect // by the name of the provider
	notices   *notices
	holders   int
}

// guests holds the shared state of each guest that needs it.
type guests struct {
	mu   sync.Mutex
	held map[*cordis.Instance]*shared
}

// hold returns what c's guest shares, and keeps it while c lives.
func (all *guests) hold(c *cordis.Context) (*shared, error) {
	all.mu.Lock()
	own := all.held[c.Instance()]
	if own == nil {
		own = &shared{notices: newNotices(), subagents: map[string]*cordis.Effect{}}
		all.held[c.Instance()] = own
	}
	own.holders++
	all.mu.Unlock()
	return own, c.Defer("row", func() error {
		if last := all.release(c.Instance()); last {
			own.notices.close()
		}
		return nil
	})
}

func (all *guests) release(guest *cordis.Instance) (last bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.held[guest].holders--
	if last = all.held[guest].holders == 0; last {
		delete(all.held, guest)
	}
	return last
}
