package bash

import (
	"context"
	"os"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// maxSpilledBytes bounds the disk that a long run can fill. The oldest files go first.
const maxSpilledBytes = 4 << 30

// capture keeps the ends of a command's output. Long output is also saved whole, among the
// results of the agent that ctx acts for, or else in the temporary directory.
func (s *service) capture(ctx context.Context, request shell.Request) *subprocess.Capture {
	store := world.Of(s.c, agent.From(ctx)).Spill
	return &subprocess.Capture{
		Limit:       s.MaxOutputBytes,
		SharedLimit: request.MaxOutputBytes,
		SpillLimit:  s.MaxSpillBytes,
		Spill:       func() (spill.File, error) { return s.spills.create(ctx, store, agent.From(ctx)) },
	}
}

// spills are the files that hold output too long to show.
type spills struct {
	mu        sync.Mutex
	paths     []string
	temporary []string // those of no session, which go when the plugin does
	closed    bool
}

// create takes a store and an agent that may be nil.
func (s *spills) create(ctx context.Context, store spill.Store, a *agent.Agent) (file spill.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, os.ErrClosed
	}
	s.makeRoom()
	stored := store != nil && a != nil
	if stored {
		file, err = store.Create(ctx, a, "output.log")
	} else {
		var temp tempFile
		temp.File, err = os.CreateTemp("", "dsh-*-output.log")
		file = temp
	}
	if err != nil {
		return nil, err
	}
	s.paths = append(s.paths, file.Name())
	if !stored {
		s.temporary = append(s.temporary, file.Name())
	}
	return file, nil
}

type tempFile struct{ *os.File }

func (f tempFile) Remove() error { return os.Remove(f.Name()) }

func (s *spills) makeRoom() {
	var size int64
	for i, path := range slices.Backward(s.paths) {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
		if size > maxSpilledBytes {
			removeAll(s.paths[:i+1])
			s.paths = s.paths[i+1:]
			return
		}
	}
}

func (s *spills) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	removeAll(s.temporary)
	s.closed = true
	return nil
}

func removeAll(paths []string) {
	for _, path := range paths {
		os.Remove(path)
	}
}
