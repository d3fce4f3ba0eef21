package bridge

import (
	"sync"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// outlets holds the connections that guests can write to. Each lasts as long as the call that
// opened it, and its id means nothing to another guest.
type outlets[T any] struct{ open sync.Map }

type outletKey struct {
	guest *cordis.Instance
	id    string
}

func (o *outlets[T]) add(guest wasm.Caller, outlet T) (id string, remove func()) {
	key := outletKey{guest.Context.Instance(), uuid.NewString()}
	o.open.Store(key, outlet)
	return key.id, func() { o.open.Delete(key) }
}

func (o *outlets[T]) find(guest wasm.Caller, id string) (none T, _ error) {
	if outlet, ok := o.open.Load(outletKey{guest.Context.Instance(), id}); ok {
		return outlet.(T), nil
	}
	return none, llm.StreamClosed.Errorf("the plugin has no open connection with the id %.80q", id)
}
