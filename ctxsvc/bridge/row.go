package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	maxNotices  = 4096            // waiting for one guest
	noticeGrace = 3 * time.Second // for those still waiting when it unloads
)

// row is what the registrations of one guest share, across swaps.
type row struct {
	methods cordis.Registry[handler]
	service *cordis.Effect // provides methods
	notices notices
	holders int
}

type rows struct {
	mu   sync.Mutex
	held map[*cordis.Instance]*row
}

// hold returns the row of the guest that c belongs to, and keeps it while c lives.
func (rs *rows) hold(c *cordis.Context) (*row, error) {
	rs.mu.Lock()
	if rs.held == nil {
		rs.held = map[*cordis.Instance]*row{}
	}
	r := rs.held[c.Instance()]
	if r == nil {
		r = new(row)
		r.notices.ctx, r.notices.cancel = context.WithCancel(context.Background())
		rs.held[c.Instance()] = r
	}
	r.holders++
	rs.mu.Unlock()
	return r, c.Defer("row", func() error {
		rs.mu.Lock()
		r.holders--
		last := r.holders == 0
		if last {
			delete(rs.held, c.Instance())
		}
		rs.mu.Unlock()
		if last {
			r.notices.close()
		}
		return nil
	})
}

// notices delivers to one guest, one at a time and in order, so that whoever
// announces something never waits for it.
type notices struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	queue   []func(context.Context)
	drained chan struct{} // nil while nothing is being delivered
	dropped int           // since the queue was last empty
}

func (n *notices) add(c *cordis.Context, deliver func(context.Context)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) >= maxNotices {
		if n.dropped++; n.dropped == 1 {
			c.Logger().Warn("the plugin is too far behind with its notices, so new ones are being dropped", "waiting", maxNotices)
		}
		return
	}
	if n.queue = append(n.queue, deliver); n.drained == nil {
		n.drained = make(chan struct{})
		go func() {
			for deliver := n.take(); deliver != nil; deliver = n.take() {
				deliver(n.ctx)
			}
		}()
	}
}

func (n *notices) take() (deliver func(context.Context)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 || n.ctx.Err() != nil {
		close(n.drained)
		n.queue, n.drained, n.dropped = nil, nil, 0
		return nil
	}
	deliver, n.queue[0], n.queue = n.queue[0], nil, n.queue[1:]
	return deliver
}

// close lets the guest catch up, since a short run ends right after its last events.
func (n *notices) close() {
	defer n.cancel()
	n.mu.Lock()
	drained := n.drained
	n.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(noticeGrace):
		}
	}
}
