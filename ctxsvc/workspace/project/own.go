package project

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// readOwn reads a file of the user's own. It may hold a guard, so its last good version stays
// in force while it is broken, blank or missing, as it is for a moment during a save.
func (s *Service) readOwn(ctx context.Context, kind Kind) *File {
	path := filepath.Join(s.home, kind.Path)
	file := reader{world.Of(s.c, nil), nil, s.home}.read(ctx, kind)
	if file == nil {
		if target, err := os.Readlink(path); err == nil {
			file = brokenFile(kind, fmt.Errorf("%s is a link to %s, which does not exist", path, target))
		}
	}
	if file != nil && file.broken == nil && strings.TrimSpace(file.content) != "" {
		s.lastOwn.Store(kind.Path, file)
		return file
	}
	last, ok := s.lastOwn.Load(kind.Path)
	if !ok {
		return file
	}
	held, why := *last.(*File), path+" is missing or blank, so write {} there to drop its hooks"
	if file != nil && file.broken != nil {
		why = file.broken.Error()
	}
	if len(held.Lines) > 0 || file != nil && file.broken != nil {
		held.Problems = []string{"the last good version stays in force: " + why}
	}
	return &held
}

// checkOwn fails if a file of the user's own has never been good. To skip it would lift its guards.
func (s Setup) checkOwn() error {
	for _, file := range s.Files {
		if file.UsersOwn && file.broken != nil {
			return BrokenSetup.Errorf("%w: mend or remove this file in dsh's home", file.broken)
		}
	}
	return nil
}
