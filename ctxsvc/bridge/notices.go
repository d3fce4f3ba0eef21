package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxNotices     = 4096            // waiting for one guest
	maxNoticeBytes = 32 << 20        // likewise
	noticeGrace    = 3 * time.Second // for those still waiting when it unloads
)

// bindNotice exposes an event of agents that has no filter and takes no answer.
func bindNotice[E any](
	all *guests, hook abi.Hook[wire.Listener, wire.AgentNotice, abi.None],
	event cordis.Emit[E], convert func(E) (*agent.Agent, wire.AgentNotice),
) wasm.Binding {
	attach := func(l listener[wire.AgentNotice, abi.None]) error {
		notify, err := l.notifier(all)
		if err != nil {
			return err
		}
		return event.On(l.Context, func(e E) error {
			a, payload := convert(e)
			notify(agent.With(context.Background(), a), 0, func() wire.AgentNotice { return payload })
			return nil
		}, l.options()...)
	}
	return bindListener(hook, hearsAll, attach)
}

// notifier returns the function that queues a notice. Its payload is made only
// when its turn comes; of the origin, only the agent and the depth count.
func (l listener[P, R]) notifier(all *guests) (func(origin context.Context, bytes int, payload func() P), error) {
	own, err := all.hold(l.Context)
	return func(origin context.Context, bytes int, payload func() P) {
		l.enqueue(origin, own.notices, bytes, func(ctx context.Context) error {
			_, err := l.ask(ctx, payload())
			return err
		})
	}, err
}

func (s subscription) enqueue(origin context.Context, queue *notices, bytes int, tell func(context.Context) error) {
	a, depth := agent.From(origin), depthOf(origin)
	queue.add(s.Context, notice{bytes, func(ctx context.Context) {
		var err error
		defer func() { report(ctx, s.Caller, "listener of "+s.event, err) }()
		defer cordis.Recover(&err)
		err = tell(context.WithValue(agent.With(ctx, a), depthKey{}, depth))
	}})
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

func newNotices() *notices {
	ctx, cancel := context.WithCancel(context.Background())
	return &notices{ctx: ctx, cancel: cancel}
}

func (n *notices) add(c *cordis.Context, added notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) >= maxNotices || n.bytes >= maxNoticeBytes {
		n.dropped++
		if n.dropped == 1 {
			const message = "the plugin is too far behind with its notices, so new ones are being dropped"
			c.Logger().Warn(message, "waiting", len(n.queue))
		}
		return
	}
	n.queue = append(n.queue, added)
	n.bytes += added.bytes
	if n.drained == nil {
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
	n.queue[0] = notice{} // This lets go of its payload.
	n.queue = n.queue[1:]
	n.bytes -= first.bytes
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
