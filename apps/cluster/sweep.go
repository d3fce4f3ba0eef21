package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
)

const (
	// sweepAfter lets one push remove the refs of many children. Meanwhile they spare the next child's
	// push from sending the whole history again.
	sweepAfter = 30 * time.Second
	sweepLimit = time.Minute
	// abandonedAfter is far longer than any coordinator takes from a push to the start of its workflow.
	abandonedAfter = 24 * time.Hour
	refsPerPush    = 500
)

// sweeper removes from the exchange the refs of one source that nobody needs, those of killed runs too.
type sweeper struct {
	coordinator *coordinator
	server      client.Client
	exchange    *repository
	prefix      string

	sweeping sync.Mutex
	mu       sync.Mutex
	ended    map[string]time.Time // by task
	dropped  map[refDir]bool
	timer    *time.Timer // It is set while there is something to remove.
}

func newSweeper(o *coordinator, server client.Client, exchange *repository, prefix string) *sweeper {
	return &sweeper{
		coordinator: o, server: server, exchange: exchange, prefix: prefix,
		ended: map[string]time.Time{}, dropped: map[refDir]bool{},
	}
}

// dropTask gives up the refs of every start of a task so far.
func (s *sweeper) dropTask(id string) { s.schedule(func() { s.ended[id] = time.Now() }) }

func (s *sweeper) dropDir(dir refDir) { s.schedule(func() { s.dropped[dir] = true }) }

func (s *sweeper) schedule(note func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	note()
	if s.timer == nil {
		s.timer = time.AfterFunc(sweepAfter, s.sweep)
	}
}

func (s *sweeper) sweep() {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	s.mu.Lock()
	timer := s.timer
	s.timer = nil
	s.mu.Unlock()
	if timer == nil {
		return
	}
	timer.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), sweepLimit)
	defer cancel()
	if err := s.remove(ctx); err != nil {
		s.coordinator.c.Logger().Warn("the refs under "+s.prefix+" stay in the exchange until a later run", "error", err)
	}
}

func (s *sweeper) remove(ctx context.Context) error {
	s.exchange.pushes.flush() // The push of a child that was stopped may still be under way.
	refs, err := s.exchange.list(ctx, s.prefix)
	if err != nil {
		return err
	}
	dirs := map[refDir][]string{}
	for _, ref := range refs {
		dirs[dirOf(ref)] = append(dirs[dirOf(ref)], ref)
	}
	var deletions []string
	for dir, refs := range dirs {
		if dir != "" && s.isSpent(ctx, dir, refs) {
			for _, ref := range refs {
				deletions = append(deletions, ":"+ref)
			}
		}
	}
	for some := range slices.Chunk(deletions, refsPerPush) {
		if err := s.exchange.push(ctx, briefly, some...); err != nil {
			return err
		}
	}
	return nil
}

// isSpent spares what a child at work needs, and a result that a resume has yet to collect.
func (s *sweeper) isSpent(ctx context.Context, dir refDir, refs []string) bool {
	taskID, sent := dir.origin()
	s.mu.Lock()
	isDropped := s.dropped[dir] || !sent.After(s.ended[taskID])
	s.mu.Unlock()
	isCollected := func(ref string) bool {
		runID, isResult := dir.runOf(ref)
		return isResult && s.coordinator.hasCollected(runID)
	}
	if isDropped || slices.ContainsFunc(refs, isCollected) {
		return true
	}
	if time.Since(sent) < abandonedAfter {
		return false
	}
	described, err := describe(ctx, s.server, workflowID(taskID), "")
	if err != nil {
		return isNotFound(err)
	}
	status := described.GetWorkflowExecutionInfo().GetStatus()
	return status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && status != enums.WORKFLOW_EXECUTION_STATUS_COMPLETED
}
