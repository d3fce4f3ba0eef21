package subprocess

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/writelog"
)

// Witness wants to know what the programs that are spawned under a context write.
type Witness struct {
	// Log gets the writes of isolated programs, from a provider that can see them.
	Log *writelog.Log
	// Started is told of each program whether its writes, and its descendants', will be in the log.
	Started func(logged bool)
}

type witnessKey struct{}

// WithWitness returns a context that has a witness.
func WithWitness(ctx context.Context, w Witness) context.Context {
	return context.WithValue(ctx, witnessKey{}, w)
}

// WitnessOf returns the witness of a context, if it has one.
func WitnessOf(ctx context.Context) (w Witness, ok bool) {
	w, ok = ctx.Value(witnessKey{}).(Witness)
	return w, ok
}
