package bridge_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const writableWorkspace = "- {id: sandbox-policy, config: {mode: workspace-write}}\n"

func readTestFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func base64Of(text string) string { return string(jsonx.Must([]byte(text))) }

func TestFilesStayWithinTheirGrants(t *testing.T) {
	outside, user := t.TempDir(), t.TempDir()
	grants := `- {id: probe, grants: [read:docs, read:linked, write:out, "write:~/kept"]}`
	p := bootProbes(t, dshtest.Options{Env: []string{"HOME=" + user}, Patch: writableWorkspace + grants})
	at := func(path string) string { return filepath.Join(p.Cwd, path) }
	for _, path := range []string{at("docs/a.txt"), at("docs-private/a.txt"), filepath.Join(outside, "a.txt")} {
		dshtest.WriteFile(t, path, "\xff\x00text")
	}
	dshtest.WriteFile(t, at("docs/big"), make([]byte, 8<<20+1))
	require.NoError(t, errors.Join(os.Symlink(outside, at("linked")), os.Symlink(outside, at("docs/away")), os.Symlink("a.txt", at("docs/near")),
		syscall.Mkfifo(at("docs/pipe"), 0o600)))

	for _, path := range []string{"docs/a.txt", "docs/near", at("docs/a.txt")} {
		assert.Equal(t, base64Of("\xff\x00text"), p.ok("files.read", path))
	}
	assert.Equal(t, `[{"name":"a.txt"},{"name":"away","link":true},{"name":"big"},{"name":"near","link":true},{"name":"pipe"}]`, p.ok("files.list", "docs"))
	for _, path := range []string{"docs/../docs-private/a.txt", "docs/away/a.txt", "linked/a.txt", "docs-private/missing"} {
		p.refused("files.read", path, "needs a grant")
	}
	p.refused("files.read", "docs/missing/a.txt", "does not exist")
	p.refused("files.read", "docs/pipe", "not a regular file")
	p.refused("files.read", "docs/big", "8 MiB")
	p.refused("files.write", object{"path": "docs/a.txt"}, "write:docs")
	p.refused("files.remove", "docs/a.txt", "write:docs")
	for _, method := range []string{"files.append", "files.writeAt", "files.chmod", "files.mkdir"} {
		p.refused(method, object{"path": "docs/a.txt"}, "write:docs")
	}
	assert.Contains(t, p.ok("files.lstat", "docs/near"), `"link":"a.txt"`)
	p.refused("files.lstat", "docs/away/a.txt", "needs a grant")

	p.ok("files.write", object{"path": "out/deep/b.txt", "data": []byte("one")})
	p.ok("files.write", object{"path": "out/deep/b.txt", "data": []byte("two")})
	assert.Equal(t, base64Of("two"), p.ok("files.read", "out/deep/b.txt"))
	assert.Equal(t, `[{"name":"deep","dir":true}]`, p.ok("files.list", "out"))
	p.ok("files.remove", "out/deep/b.txt")
	assert.Equal(t, `[]`, p.ok("files.list", "out/deep"))
	require.NoError(t, os.Symlink(filepath.Join(outside, "new"), at("out/dangling")))
	p.refused("files.write", object{"path": "out/dangling"}, "needs a grant")
	p.refused("files.write", object{"path": "out/dangling/c.txt"}, "needs a grant")
	p.ok("files.write", object{"path": "~/kept/c.txt", "data": []byte("three")})
	assert.Equal(t, "three", string(readTestFile(t, filepath.Join(user, "kept", "c.txt"))))

	require.NoError(t, p.Repatch(grants))
	p.refused("files.write", object{"path": "out/b.txt"}, "read-only")
}

func TestTildeNeedsAHome(t *testing.T) {
	grants := `- {id: probe, grants: [write:., "write:~"]}`
	p := bootProbes(t, dshtest.Options{Env: []string{"HOME="}, Patch: writableWorkspace + grants})
	p.refused("files.write", object{"path": "~/a.txt"}, "HOME")
	assert.NoDirExists(t, filepath.Join(p.Cwd, "~"))
}

func TestABroadGrantLeavesOutTheHome(t *testing.T) {
	cwd, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	p := bootProbes(t, dshtest.Options{Cwd: cwd, Home: filepath.Join(cwd, "home"), Patch: writableWorkspace + `- {id: probe, grants: [write:., write:/]}`})
	secret := filepath.Join(p.Home, ".env")
	dshtest.WriteFile(t, secret, "KEY=secret")
	require.NoError(t, errors.Join(os.Symlink("home", filepath.Join(cwd, "soft")), os.Link(secret, filepath.Join(cwd, "hard"))))
	for _, path := range []string{secret, "soft/.env", "hard", "home/cordis.patch.yml"} {
		p.refused("files.read", path, "no grant opens it")
	}
	p.refused("files.list", "home", "no grant opens it")
	p.refused("files.remove", "home/plugins/probe.wasm", "no grant opens it")
	p.refused("files.write", object{"path": "soft/plugins/new.wasm"}, "no grant opens it")

	for _, method := range []string{"files.append", "files.writeAt", "files.chmod", "files.mkdir"} {
		p.refused(method, object{"path": "soft/.env"}, "no grant opens it")
	}
	for _, method := range []string{"files.append", "files.writeAt", "files.chmod"} {
		p.refused(method, object{"path": "hard"}, "no grant opens it")
	}
	p.refused("files.chmod", object{"path": "."}, "no grant opens it")
	p.refused("files.lstat", "soft/.env", "no grant opens it")

	p.ok("files.write", object{"path": "hard", "data": []byte("replaced")})
	assert.Equal(t, "KEY=secret", string(readTestFile(t, secret)))
	elsewhere := filepath.Join(t.TempDir(), "a.txt")
	p.ok("files.write", object{"path": elsewhere, "data": []byte("fine")})
	assert.Equal(t, base64Of("fine"), p.ok("files.read", elsewhere))
}
