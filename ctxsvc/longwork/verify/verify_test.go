package verify_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestWorkspaceChangesWithWorkAndWithNothingElse(t *testing.T) {
	cwd := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(cwd, "home"), 0o700))
	dshtest.WriteFile(t, filepath.Join(cwd, ".git", "HEAD"), "")
	plugins := []plugin.Definition{fslocal.Plugin()}
	a := dshtest.Boot(t, dshtest.Options{Cwd: cwd, Home: filepath.Join(cwd, "home"), Plugins: plugins}).Agent()
	digest := func() string {
		digest, err := verify.Workspace(t.Context(), a)
		require.NoError(t, err)
		return digest
	}
	for name, counts := range map[string]bool{"src/a.go": true, ".hidden": true, ".git/logs/HEAD": true, ".git/index": false, ".git/objects/1": false, "home/log": false} {
		for _, content := range []string{"made", "changed"} {
			before := digest()
			dshtest.WriteFile(t, filepath.Join(cwd, name), content)
			assert.Equal(t, counts, digest() != before, "%s %s", name, content)
		}
	}
}

func TestCheckThatCannotRunIsNoVerdict(t *testing.T) {
	_, err := verify.Check(t.Context(), dshtest.Boot(t, dshtest.Options{}).Agent(), "true")
	assert.ErrorContains(t, err, "no shell")
}
