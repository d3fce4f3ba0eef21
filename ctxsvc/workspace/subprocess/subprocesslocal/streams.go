package subprocesslocal

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// streams connects a program's standard files to a spec's readers and writers.
type streams struct {
	far     []*os.File // far holds the program's three files.
	lent    []*os.File // lent holds those of far that were opened here.
	near    []*os.File
	drained chan struct{} // drained is closed once all output has been delivered.

	// These are the caller's ends, if it asked for pipes or a terminal.
	inputPipe  subprocess.WritePipe
	outputPipe subprocess.ReadPipe
	terminal   *master
}

func openStreams(spec subprocess.Spec) (*streams, error) {
	s := &streams{drained: make(chan struct{})}
	var copying sync.WaitGroup
	var err error
	switch {
	case spec.Terminal != nil: // The keeper puts the terminal in the place of these.
		err = errors.Join(s.input(nil), s.output(nil, &copying), s.output(nil, &copying))
	case spec.Pipes:
		err = errors.Join(s.pipes(), s.output(spec.Stderr, &copying))
	default:
		err = errors.Join(s.input(spec.Stdin), s.output(spec.Stdout, &copying), s.output(spec.Stderr, &copying))
	}
	go func() { copying.Wait(); close(s.drained) }()
	if err != nil {
		s.closeFar()
		s.abandon()
		return nil, subprocess.SpawnFailed.Errorf("cannot open a program's streams: %w", err)
	}
	return s, nil
}

// pipes opens the input and the output, and leaves their near ends to the caller.
func (s *streams) pipes() error {
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	s.inputPipe = input
	s.lent = append(s.lent, stdin)
	output, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	s.outputPipe = output
	s.lent = append(s.lent, stdout)
	s.far = append(s.far, stdin, stdout)
	return nil
}

// direct handles a stream that needs no pipe.
func (s *streams) direct(stream any) (handled bool, err error) {
	if file, ok := stream.(*os.File); ok {
		s.far = append(s.far, file)
		return true, nil
	} else if stream != nil {
		return false, nil
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.far, s.lent = append(s.far, null), append(s.lent, null)
	return true, err
}

func (s *streams) input(from io.Reader) error {
	if handled, err := s.direct(from); handled {
		return err
	}
	r, w, err := os.Pipe()
	if err == nil {
		s.far, s.lent, s.near = append(s.far, r), append(s.lent, r), append(s.near, w)
		go func() { _, _ = io.Copy(w, from); w.Close() }()
	}
	return err
}

func (s *streams) output(to io.Writer, copying *sync.WaitGroup) error {
	if handled, err := s.direct(to); handled {
		return err
	}
	r, w, err := os.Pipe()
	if err == nil {
		s.far, s.lent, s.near = append(s.far, w), append(s.lent, w), append(s.near, r)
		copying.Go(func() { _, _ = io.Copy(to, r); r.Close() })
	}
	return err
}

func (s *streams) closeFar() {
	for _, file := range s.lent {
		file.Close()
	}
}

// close stops the copying, after which the spec's writers are no longer used.
func (s *streams) close() {
	for _, file := range s.near {
		file.Close()
	}
	<-s.drained
}

// abandon also closes the caller's ends, for a program that did not start.
func (s *streams) abandon() {
	s.close()
	if s.inputPipe != nil {
		s.inputPipe.Close()
	}
	if s.outputPipe != nil {
		s.outputPipe.Close()
	}
}
