package subprocesslocal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/dshtest"
)

func TestAnIdleKeeperExitsWithItsLastDescendant(t *testing.T) {
	s := &service{cwd: t.TempDir(), keepers: newPool(), env: func() map[string]string { return map[string]string{} }}
	s.keepers.retireAfter = 0
	defer func() { require.NoError(t, s.keepers.close()) }()
	keepers := func(serving, living int) func() bool {
		return func() bool {
			s.keepers.mu.Lock()
			defer s.keepers.mu.Unlock()
			return len(s.keepers.serving) == serving && len(s.keepers.living) == living
		}
	}
	_, err := s.Spawn(t.Context(), subprocess.Spec{Argv: []string{"sh", "-c", "(until [ -e go ]; do sleep 0.01; done; touch survived) &"}})
	require.NoError(t, err)
	dshtest.Eventually(t, keepers(0, 1), "the keeper retires")
	require.NoError(t, os.WriteFile(filepath.Join(s.cwd, "go"), nil, 0o600))
	dshtest.Eventually(t, keepers(0, 0), "the keeper exits")
	require.FileExists(t, filepath.Join(s.cwd, "survived"))
}
