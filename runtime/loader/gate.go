package loader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// gateLimit ends the wait of a caller that the pass is itself waiting for.
const gateLimit = time.Minute

// gate is what [Loader.Steady] knows of the tree. A change replaces it.
type gate struct {
	policies []*entry      // the required rows that can forbid things
	reopened chan struct{} // nil unless a pass is moving rows
}

// Steady waits until no pass is moving rows, and fails if a required policy is not
// running. Whoever then consults plugins has heard from all of them, unless moved
// reports afterwards that some may have been away.
func (l *Loader) Steady(ctx context.Context) (moved func() bool, _ error) {
	g := l.gate.Load()
	for ; g.reopened != nil; g = l.gate.Load() {
		select {
		case <-g.reopened:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(gateLimit):
			return nil, errors.New("the plugins are still being reloaded")
		}
	}
	err := g.lapsed()
	if err != nil && l.gate.Load() != g {
		return l.Steady(ctx)
	}
	return func() bool { return g.lapsed() != nil || l.gate.Load() != g }, err
}

func (g *gate) lapsed() error {
	for _, e := range g.policies {
		if e.instance == nil || e.instance.Status().State != cordis.Active {
			return fmt.Errorf("row %s enforces a policy and is not running: the user must mend or disable it", e.row.ID)
		}
	}
	return nil
}

// closeGate holds callers of Steady until the boot or reload ends, a rollback included.
func (l *Loader) closeGate() {
	if l.gate.Load().reopened == nil {
		l.gate.Store(&gate{reopened: make(chan struct{})})
	}
}

func (l *Loader) openGate() {
	closed := l.gate.Load()
	if closed.reopened == nil {
		return
	}
	open := new(gate)
	for _, e := range l.snapshot() {
		if e.isRequiredPolicy() {
			open.policies = append(open.policies, e)
		}
	}
	l.gate.Store(open)
	close(closed.reopened)
}
