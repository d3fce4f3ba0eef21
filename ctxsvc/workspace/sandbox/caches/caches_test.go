package caches_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/caches"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T) (service sandbox.Caches, home string) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	options := dshtest.Options{Plugins: []plugin.Definition{caches.Plugin()}, Env: []string{"HOME=" + home}}
	tree := dshtest.Boot(t, options)
	return dshtest.Service(tree, sandbox.CachesKey), home
}

func writing(workspace string) sandbox.Policy {
	return sandbox.Policy{Mode: sandbox.WorkspaceWrite, Workspace: workspace, Writable: []string{workspace}}
}

func TestEachWorkspaceWritesOnlyItsOwn(t *testing.T) {
	service, home := boot(t)
	first, firstEnv := service.Prepare("make", writing(t.TempDir()))
	second, secondEnv := service.Prepare("make", writing(t.TempDir()))
	assert.True(t, first.CanWrite(firstEnv["GOCACHE"]))
	assert.True(t, second.CanWrite(secondEnv["GOCACHE"]))
	assert.False(t, first.CanWrite(secondEnv["GOCACHE"]))
	assert.False(t, first.CanWrite(home+"/.cache/go-build"))
}

func TestOtherModesGetNone(t *testing.T) {
	service, home := boot(t)
	for _, mode := range []sandbox.Mode{sandbox.ReadOnly, sandbox.FullAccess} {
		policy := writing(t.TempDir())
		policy.Mode = mode
		prepared, env := service.Prepare("make", policy)
		assert.Equal(t, policy, prepared)
		assert.Empty(t, env)
	}
	assert.NoDirExists(t, home+"/.cache")
}

func TestAPlaceThatCommandsCanRedirectIsNotUsed(t *testing.T) {
	service, home := boot(t)
	elsewhere := t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, home+"/.cache"))
	policy, env := service.Prepare("make", writing(home))
	assert.True(t, policy.CanWrite(env["GOCACHE"]))
	assert.False(t, sandbox.Within(env["GOCACHE"], elsewhere, home))
}

func TestLinksFollowTheLockFileAndStayInTheCache(t *testing.T) {
	const zip = "/cache/download/example.test/!dep/@v/v1.0.0.zip"
	service, home := boot(t)
	workspace, outside := t.TempDir(), t.TempDir()
	sums := workspace + "/backend/go.sum"
	dshtest.WriteFile(t, home+"/go/pkg/mod"+zip, "downloaded")
	dshtest.WriteFile(t, sums, "")
	prepare := func(hour time.Duration) string {
		require.NoError(t, os.Chtimes(sums, time.Time{}, time.Now().Add(hour*time.Hour)))
		_, env := service.Prepare("make", writing(workspace))
		return env["GOMODCACHE"]
	}
	own := prepare(1)
	assert.NoFileExists(t, own+zip)

	dshtest.WriteFile(t, sums, "example.test/Dep v1.0.0 h1:x\r\n")
	assert.FileExists(t, prepare(2)+zip)

	require.NoError(t, os.RemoveAll(own))
	require.NoError(t, os.Symlink(outside, own))
	prepare(3)
	assert.NoDirExists(t, outside+"/cache")
}

func TestUnusedCachesAreRemoved(t *testing.T) {
	service, _ := boot(t)
	cacheOf := func() string {
		policy, _ := service.Prepare("make", writing(t.TempDir()))
		return policy.Writable[1]
	}
	old, recent := cacheOf(), cacheOf()
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -31)))
	cacheOf()
	assert.Eventually(t, func() bool {
		left, err := filepath.Glob(old + "*")
		return err == nil && len(left) == 0
	}, dshtest.Timeout, 10*time.Millisecond)
	assert.DirExists(t, recent)
}
