package remote

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// Before each step, plugins look at the same few dozen paths for instructions, skills and the
// like. So every reply says what those lead to by then, and the looks cost no round trip.
const (
	// freshFor bounds how late another program's change is seen. A new turn or tool call sees it at once.
	freshFor   = time.Second
	maxWatched = 512
	// A path is no longer watched once this many calls have gone out since it was looked at.
	unwatchAfter = 100
)

const probePaths method[[]string, survey] = "fs.probe"

// probe is the outcomes of Resolve and Stat for one path.
type probe struct {
	Target                      fs.Target
	Info                        fs.Info
	ResolveFailure, StatFailure *failure
}

// survey is some paths at one time. It saw every change that one with a lower serial did.
type survey struct {
	Serial uint64
	Probes map[string]probe
}

func (r *request) survey(paths []string) survey {
	if len(paths) == 0 {
		return survey{}
	}
	ctx := context.WithoutCancel(r)
	s := survey{r.server.surveys.Add(1), map[string]probe{}}
	for _, path := range paths {
		target, resolveErr := r.Files.Resolve(ctx, "", path)
		info, statErr := r.Files.Stat(ctx, path)
		s.Probes[path] = probe{target, info, failureOf(resolveErr), failureOf(statErr)}
	}
	return s
}

// probes are the paths that this end watches on one connection.
type probes struct {
	mu     sync.Mutex
	paths  map[string]*watchedPath
	calls  int
	serial uint64 // It is that of the latest reply. What is older may have been changed by its call.
}

type watchedPath struct {
	probe
	serial   uint64
	received time.Time
	wanted   int // It is the count of calls when the path was last looked at.
}

func (m *machine) probe(ctx context.Context, path string) (probe, error) {
	conn, err := m.connect(ctx)
	if err != nil {
		return probe{}, err
	}
	found, ask := conn.probes.look(path)
	if ask == nil {
		return found, nil
	}
	answer, err := probePaths.call(ctx, conn, nil, ask)
	conn.probes.add(answer)
	return answer.Probes[path], err
}

// look returns a fresh probe, or else the paths to ask about.
func (p *probes) look(path string) (_ probe, ask []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, ok := p.paths[path]
	if !ok {
		if p.paths == nil {
			p.paths = map[string]*watchedPath{}
		}
		if len(p.paths) < maxWatched {
			p.paths[path] = &watchedPath{wanted: p.calls}
		}
		return probe{}, []string{path}
	}
	known.wanted = p.calls
	if known.serial >= p.serial && time.Since(known.received) < freshFor {
		return known.probe, nil
	}
	return probe{}, slices.Collect(maps.Keys(p.paths)) // The others are as stale, and will be wanted next.
}

// watched returns the paths for a call that is going out.
func (p *probes) watched() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	maps.DeleteFunc(p.paths, func(_ string, known *watchedPath) bool { return p.calls-known.wanted > unwatchAfter })
	return slices.Collect(maps.Keys(p.paths))
}

func (p *probes) add(s survey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for path, found := range s.Probes {
		if known := p.paths[path]; known != nil && known.serial < s.Serial {
			known.probe, known.serial, known.received = found, s.Serial, now
		}
	}
}

// replace is add for the reply to a call that may have changed any file.
func (p *probes) replace(s survey) {
	p.add(s)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.serial = max(p.serial, s.Serial)
}

func (p *probes) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, known := range p.paths {
		known.received = time.Time{}
	}
}
