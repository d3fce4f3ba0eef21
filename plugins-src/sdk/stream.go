package sdk

import (
	"context"

	"github.com/dsh-go/dsh/runtime/abi"
)

// RegisterStream is [Register] for a hook whose reply follows items. Sending waits while
// the host is behind, and fails once the call has been cancelled.
func RegisterStream[Spec, Request, Item, Reply any](
	r *Registry,
	hook abi.StreamHook[Spec, Request, Item, Reply],
	spec Spec,
	handle func(ctx context.Context, request Request, send func(Item) error) (Reply, error),
) {
	serve := func(ctx context.Context, request Request) (Reply, error) {
		from := ctx.Value(originKey{}).(*origin)
		return handle(ctx, request, func(item Item) error { return from.sendItem(ctx, JSON(item)) })
	}
	Register(r, abi.Hook[Spec, Request, Reply](hook), spec, serve)
}

// allow adds to the call's credit. The caller holds the guest's lock.
func (from *origin) allow(count int64) {
	from.credit += count
	if from.asked != nil {
		close(from.asked)
		from.asked = nil
	}
}

func (from *origin) sendItem(ctx context.Context, item []byte) error {
	for ctx.Err() == nil {
		asked := from.spend()
		if asked == nil {
			from.guest.send(abi.Frame{Kind: abi.Item, ID: from.call.ID, Body: item})
			return nil
		}
		select {
		case <-asked:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// spend takes the credit for one item and returns nil, or else returns what to wait for.
func (from *origin) spend() <-chan struct{} {
	from.guest.mu.Lock()
	defer from.guest.mu.Unlock()
	if from.credit > 0 {
		from.credit--
		return nil
	}
	if from.asked == nil {
		from.asked = make(chan struct{})
	}
	return from.asked
}
