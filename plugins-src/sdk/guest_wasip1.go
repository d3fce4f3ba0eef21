package sdk

// flush takes what the guest has sent since the last dispatch.
func (g *guest) flush() (batch []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	batch, g.outbox = g.outbox, nil
	return batch
}
