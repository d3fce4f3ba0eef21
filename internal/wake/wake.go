// Package wake lets a listener, which must not wait, wake a goroutine that does the work.
package wake

// Signal can be received from once for any number of sends since the last time.
type Signal chan struct{}

// New returns a signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send never waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
