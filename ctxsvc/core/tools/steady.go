package tools

import (
	"context"
	"errors"
)

// errMoved ends a stage that may have missed a policy, because a reload took it away for a moment.
var errMoved = errors.New("the plugins were reloaded as the call began, so it did not run: make it again")

// steadily runs a stage while every policy is in place. The stage returns errMoved
// to be run again, if moved says that a reload has come between.
func (s *Service) steadily(ctx context.Context, stage func(moved func() bool) error) error {
	if s.rows == nil {
		return stage(func() bool { return false })
	}
	for {
		moved, err := s.rows.Steady(ctx)
		if err != nil {
			return unreviewed{Denied.Errorf("%w", err)}
		}
		if err := stage(moved); !errors.Is(err, errMoved) {
			return err
		}
	}
}
