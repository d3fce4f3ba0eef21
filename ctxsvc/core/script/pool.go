package script

import (
	"slices"
	"sync"
	"time"
)

const (
	maxWarm     = 4
	warmFor     = 30 * time.Second
	maxMemoryMB = 1 << 20
)

// Pool starts workers on demand and keeps a few warm. A worker serves one run at
// a time.
type Pool struct {
	memoryMB int

	mu     sync.Mutex
	warm   []*process
	closed bool
}

// NewPool returns a pool whose scripts may each use memoryMB. It starts nothing.
func NewPool(memoryMB int) *Pool { return &Pool{memoryMB: min(memoryMB, maxMemoryMB)} }

// Close stops the warm workers. The others stop when their runs end.
func (p *Pool) Close() {
	p.mu.Lock()
	warm := p.warm
	p.warm, p.closed = nil, true
	p.mu.Unlock()
	for _, worker := range warm {
		worker.expiry.Stop()
		worker.stop()
	}
}

// Warm starts a worker for a script that is about to come, unless one is ready.
func (p *Pool) Warm() {
	if worker, _, err := p.take(); err == nil { // The script will meet any error itself.
		p.put(worker)
	}
}

func (p *Pool) take() (worker *process, warm bool, err error) {
	p.mu.Lock()
	if last := len(p.warm) - 1; last >= 0 {
		defer p.mu.Unlock()
		worker, p.warm = p.warm[last], p.warm[:last]
		worker.expiry.Stop()
		return worker, true, nil
	}
	p.mu.Unlock()
	worker, err = startProcess(workerName, p.memoryMB)
	return worker, false, err
}

func (p *Pool) put(worker *process) {
	p.mu.Lock()
	keep := !p.closed && len(p.warm) < maxWarm
	if keep {
		p.warm = append(p.warm, worker)
		worker.expiry = time.AfterFunc(warmFor, func() { p.expire(worker) })
	}
	p.mu.Unlock()
	if !keep {
		worker.stop()
	}
}

func (p *Pool) expire(worker *process) {
	p.mu.Lock()
	i := slices.Index(p.warm, worker)
	if i >= 0 {
		p.warm = slices.Delete(p.warm, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		worker.stop()
	}
}
