package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	maxNotices     = 4096            // waiting for one guest
	maxNoticeBytes = 32 << 20        // likewise
	noticeGrace    = 3 * time.Second // for those still waiting when it unloads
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
	queue   []notice
	bytes   int
	drained chan struct{} // nil while nothing is being delivered
	dropped int           // since the queue was last empty
}

type notice struct {
	bytes   int // about how much memory it holds on to
	deliver func(context.Context)
}

func (n *notices) add(c *cordis.Context, added notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) >= maxNotices || n.bytes >= maxNoticeBytes {
		if n.dropped++; n.dropped == 1 {
			c.Logger().Warn("the plugin is too far behind with its notices, so new ones are being dropped", "waiting", len(n.queue))
		}
		return
	}
	n.bytes += added.bytes
	if n.queue = append(n.queue, added); n.drained == nil {
		n.drained = make(chan struct{})
		go func() {
			for deliver := n.take(); deliver != nil; deliver = n.take() {
				deliver(n.ctx)
			}
		}()
	}
}

func (n *notices) take() func(context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 || n.ctx.Err() != nil {
		close(n.drained)
		n.queue, n.drained, n.dropped = nil, nil, 0
		return nil
	}
	first := n.queue[0]
	n.queue[0], n.queue, n.bytes = notice{}, n.queue[1:], n.bytes-first.bytes
	return first.deliver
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
