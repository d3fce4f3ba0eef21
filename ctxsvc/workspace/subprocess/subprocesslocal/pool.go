package subprocesslocal

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// pool has one keeper in each wrapper that is in use, and one outside.
type pool struct {
	closing     context.Context // closing ends when the provider unloads.
	shutDown    context.CancelFunc
	programs    sync.WaitGroup
	retireAfter time.Duration // retireAfter is how long a keeper is kept with nothing to run.

	mu      sync.Mutex
	serving map[string]*pooled // serving is keyed by wrapper.
	living  map[*pooled]bool   // living includes the retired keepers.
	ledger  *os.File           // ledger is made for the first keeper.

	lifeline lifeline
}

type pooled struct {
	*remoteKeeper
	untracked bool
	users     int
	idle      *time.Timer
}

func newPool() *pool {
	p := &pool{retireAfter: 30 * time.Second, serving: map[string]*pooled{}, living: map[*pooled]bool{}}
	p.closing, p.shutDown = context.WithCancel(context.Background())
	return p
}

// acquire returns the keeper for a program, which must be released when that has ended.
func (p *pool) acquire(isolation subprocess.Isolation) (_ *remoteKeeper, release func(), err error) {
	key := string(pack(isolation.Wrapper)) + isolation.Version + strconv.FormatBool(isolation.Untracked)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil {
		return nil, nil, errors.New("the subprocess service is unloading")
	}
	k := p.serving[key]
	if k == nil {
		if k, err = p.add(key, isolation.Wrapper); err != nil {
			return nil, nil, err
		}
		k.untracked = isolation.Untracked
	}
	k.users++
	p.programs.Add(1)
	return k.remoteKeeper, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		k.users--
		k.idle.Reset(p.retireAfter)
		p.programs.Done()
	}, nil
}

func (p *pool) add(key string, wrapper []string) (_ *pooled, err error) {
	if p.ledger == nil {
		if p.ledger, err = newLedger(); err != nil {
			return nil, err
		}
	}
	if err := p.lifeline.open(); err != nil {
		return nil, err
	}
	k := new(pooled)
	k.remoteKeeper, err = launchKeeper(wrapper, p.ledger, p.lifeline.held, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.living, k)
		if p.serving[key] == k {
			delete(p.serving, key)
		}
	})
	if err != nil {
		return nil, err
	}
	k.idle = time.AfterFunc(p.retireAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if k.users == 0 && p.serving[key] == k {
			delete(p.serving, key)
			k.retire()
		}
	})
	p.serving[key], p.living[k] = k, true
	return k, nil
}

// close terminates the programs, then lets the keepers kill what those left behind.
func (p *pool) close() error {
	p.mu.Lock()
	p.shutDown()
	p.mu.Unlock()
	p.programs.Wait()
	p.mu.Lock()
	keepers := slices.Collect(maps.Keys(p.living))
	p.mu.Unlock()
	var exits []<-chan struct{}
	for _, k := range keepers {
		k.control.Close()
		exits = append(exits, k.exited)
	}
	// One that has been stopped will finish if it is continued.
	await(context.Background(), 2*sweepTime, exits...)
	if p.ledger == nil {
		return nil
	}
	return p.ledger.Close()
}
