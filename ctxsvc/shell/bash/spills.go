package bash

import (
	"os"
	"sync"
)

// maxSpills bounds the disk that a long run can fill. The oldest file goes first.
const maxSpills = 64

// spills are the files that hold output too long to keep. They go when the plugin does.
type spills struct {
	mu     sync.Mutex
	paths  []string
	closed bool
}

func (s *spills) add(create func() (*os.File, error)) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, os.ErrClosed
	}
	file, err := create()
	if err != nil {
		return nil, err
	}
	s.paths = append(s.paths, file.Name())
	if len(s.paths) > maxSpills {
		os.Remove(s.paths[0])
		s.paths = s.paths[1:]
	}
	return file, nil
}

func (s *spills) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.paths {
		os.Remove(path)
	}
	s.closed = true
	return nil
}
