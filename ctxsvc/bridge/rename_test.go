package bridge_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
)

func TestARenameNeedsBothGrants(t *testing.T) {
	user, outside := t.TempDir(), t.TempDir()
	grants := `- {id: probe, grants: [read:docs, write:out, "write:~/kept"]}`
	p := bootProbes(t, dshtest.Options{Env: []string{"HOME=" + user}, Patch: writableWorkspace + grants})
	dshtest.WriteFile(t, filepath.Join(p.Cwd, "docs/a"), "")
	dshtest.WriteFile(t, filepath.Join(p.Cwd, "out/a"), "")
	require.NoError(t, os.Symlink(outside, filepath.Join(p.Cwd, "out/away")))

	p.refused("files.rename", wire.FileMove{From: "docs/a", To: "out/b"}, "write:docs")
	p.refused("files.rename", wire.FileMove{From: "out/a", To: "docs/b"}, "write:docs")
	p.refused("files.rename", wire.FileMove{From: "out/a", To: "out/away/b"}, "needs a grant")
	p.refused("files.rename", wire.FileMove{From: "out/away", To: "~/kept"}, "which directory is granted")
	p.ok("files.rename", wire.FileMove{From: "out/a", To: "~/kept/a"})
	assert.FileExists(t, filepath.Join(user, "kept/a"))

	require.NoError(t, p.Repatch(grants))
	p.refused("files.rename", wire.FileMove{From: "~/kept/a", To: "out/a"}, "read-only")
}

func TestARenameLeavesGuardedFilesAlone(t *testing.T) {
	cwd, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	p := bootProbes(t, dshtest.Options{Cwd: cwd, Home: filepath.Join(cwd, "above/home"), Patch: writableWorkspace + `- {id: probe, grants: [write:.]}`})
	for _, path := range []string{"a", "repo/.git/config", "draft/config"} {
		dshtest.WriteFile(t, filepath.Join(cwd, path), "")
	}
	require.NoError(t, errors.Join(os.Mkdir(filepath.Join(cwd, "other"), 0o700), os.Symlink("above/home", filepath.Join(cwd, "soft"))))
	for _, move := range []wire.FileMove{
		{From: "above", To: "open"}, {From: "soft/plugins", To: "open"}, {From: "a", To: "soft/.env"},
		{From: "a", To: "repo/.git/config"}, {From: "repo", To: "open"}, {From: "draft", To: "other/.git"},
	} {
		p.refused("files.rename", move, "no grant opens it")
	}
}
