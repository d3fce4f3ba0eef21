package bash

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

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
func (s *service) capture(ctx context.Context, w world.World, request shell.Request) *subprocess.Capture {
	return &subprocess.Capture{
		Limit:       s.MaxOutputBytes,
		SharedLimit: request.MaxOutputBytes,
		SpillLimit:  s.MaxSpillBytes,
		Spill:       func() (spill.File, error) { return s.spills.create(ctx, w) },
	}
}

// spills are the files that hold output too long to show.
type spills struct {
	mu     sync.Mutex
	files  []*spillFile
	closed bool
}

type spillFile struct {
	spill.File
	size atomic.Int64
	// A temporary file belongs to no session, and goes when the plugin does.
	temporary bool
}

func (f *spillFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.size.Add(int64(n))
	return n, err
}

func (f *spillFile) Remove() error {
	f.size.Store(0)
	return f.File.Remove()
}

func (s *spills) create(ctx context.Context, w world.World) (spill.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the shell has unloaded")
	}
	s.makeRoom()
	var (
		file = new(spillFile)
		err  = errors.ErrUnsupported
	)
	if a := agent.From(ctx); w.Spill != nil && a != nil {
		file.File, err = w.Spill.Create(ctx, a, "output.log")
	} else if temp, ok := w.Processes.(subprocess.TempFiles); ok {
		file.temporary = true
		file.File, err = temp.CreateTemp("output.log")
	}
	if err != nil {
		return nil, err
	}
	s.files = append(s.files, file)
	return file, nil
}

func (s *spills) makeRoom() {
	var size int64
	for i, file := range slices.Backward(s.files) {
		size += file.size.Load()
		if size > maxSpilledBytes {
			for _, old := range s.files[:i+1] {
				_ = old.Remove() // It may have gone with its session.
			}
			s.files = s.files[i+1:]
			return
		}
	}
}

func (s *spills) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		if file.temporary {
			_ = file.Remove() // A command may have removed it.
		}
	}
	s.closed = true
	return nil
}
