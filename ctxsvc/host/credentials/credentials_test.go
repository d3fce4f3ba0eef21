package credentials_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/dshtest"
)

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestPrecedence(t *testing.T) {
	home, cwd := t.TempDir(), t.TempDir()
	write(t, home, credentials.FileName, "\uFEFFversion: 1\r\nrefs: {A: file, B: file}\r\n")
	write(t, cwd, ".env", "A=project-env\nB=project-env\nC=project-env\n")
	write(t, home, ".env", "A=user-env\nB=user-env\nC=user-env\nD=user-env\n")
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Cwd: cwd, Env: []string{"A=env", "B=", "E="}})
	for name, want := range map[string]string{"A": "env", "B": "file", "C": "project-env", "D": "user-env", "E": ""} {
		value, source := credentials.Lookup(tree.Context, name)
		assert.Equal(t, want, value)
		assert.Equal(t, want, string(source))
	}
	require.NoError(t, tree.Repatch("- {id: credentials-local, disabled: true}"))
	value, _ := credentials.Lookup(tree.Context, "B")
	assert.Equal(t, "project-env", value)
}

func TestInvalidFilesStopBootAndShowNoSecret(t *testing.T) {
	for content, want := range map[string]string{
		"version: 1\nKEY: hunter2\n":                 ":2: KEY is not a known key",
		"version: 2\nrefs: {KEY: hunter2}\n":         ":1: version must be 1",
		"version: 1\nrefs: hunter2\n":                ":2: refs must hold",
		"version: 1\nrefs:\n  KEY: [hunter2]\n":      ":3: refs.KEY must be a string",
		"version: 1\nrefs:\n  KEY: ''\n":             ":3: refs.KEY must be a string",
		"version: 1\nrefs: {KEY=hunter2}\n":          ":2: refs has an entry",
		"version: 1\nrecords: {a/b: {k: hunter2}}\n": ":2: records.a/b must be",
		"version: 1\nrefs: {KEY: \"hunter2}\n":       ": line 2",
		"hunter2\n":                                  ": line 1",
	} {
		home := t.TempDir()
		write(t, home, credentials.FileName, content)
		_, err := dshtest.TryBoot(t, dshtest.Options{Home: home})
		require.ErrorContains(t, err, credentials.FileName+want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFileOpenToOthersIsRefused(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Chmod(write(t, home, credentials.FileName, "version: 1\n"), 0o640))
	_, err := dshtest.TryBoot(t, dshtest.Options{Home: home})
	assert.ErrorContains(t, err, "chmod 600")
}

func TestSetAndUnset(t *testing.T) {
	home := t.TempDir()
	kept := "# mine\nversion: 1\nrecords:\n  a/b: {kind: grant, payload: x}\n"
	path := write(t, home, credentials.FileName, kept)
	service := dshtest.Service(dshtest.Boot(t, dshtest.Options{Home: home, Env: []string{"TAKEN=x"}}), credentials.Key)

	assert.ErrorIs(t, service.Set("TAKEN", "y"), credentials.Shadowed)
	assert.ErrorIs(t, service.Set("not a name", "y"), credentials.Invalid)
	assert.ErrorIs(t, service.Set("KEY", " "), credentials.Invalid)
	require.NoError(t, service.Set("KEY", "123"))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, kept+"refs:\n  KEY: \"123\"\n", string(content))
	value, _ := service.Lookup("KEY")
	assert.Equal(t, "123", value)

	require.NoError(t, service.Unset("KEY"))
	_, source := service.Lookup("KEY")
	assert.Empty(t, source)
}

func TestAFlatFileIsReadAndStaysFlat(t *testing.T) {
	home := t.TempDir()
	path := write(t, home, credentials.FileName, "OLD: one\n")
	service := dshtest.Service(dshtest.Boot(t, dshtest.Options{Home: home}), credentials.Key)
	value, _ := service.Lookup("OLD")
	assert.Equal(t, "one", value)
	require.NoError(t, service.Set("NEW", "two"))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "OLD: one\nNEW: two\n", string(content))
}

func TestLiveEdits(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{})
	key := func() string { value, _ := credentials.Lookup(tree.Context, "KEY"); return value }
	write(t, tree.Home, credentials.FileName, "version: 1\nrefs: {KEY: one}\n")
	dshtest.Eventually(t, func() bool { return key() == "one" }, "the key is picked up")
	require.NoError(t, os.Rename(write(t, tree.Home, "next", "version: 2\n"), tree.HomePath(credentials.FileName)))
	dshtest.Eventually(t, func() bool { return strings.Contains(tree.Logs(), "version must be 1") }, "a warning")
	assert.Equal(t, "one", key())
}

// FuzzFile checks that a secret stored in any file that dsh starts with reads back
// as it was given, and changes no other.
func FuzzFile(f *testing.F) {
	f.Add("# mine\nversion: 1\nrefs:\n  OLD: sk-1\nrecords: {a/b: {kind: grant}}\n", "sk-2")
	f.Add("OLD: 'a b'\r\nNEW: x\r\n", "0123")
	f.Fuzz(func(t *testing.T, content, secret string) {
		home := t.TempDir()
		write(t, home, credentials.FileName, content)
		root := sessiontest.Root(t, home)
		apply, err := credentials.Plugin().Configure([]byte(`{"watch": false}`))
		require.NoError(t, err)
		if apply(root) != nil {
			return
		}
		service, _ := credentials.Key.Get(root)
		old, _ := service.Lookup("OLD")
		if service.Set("NEW", secret) == nil {
			stored, _ := service.Lookup("NEW")
			require.Equal(t, secret, stored)
		}
		kept, _ := service.Lookup("OLD")
		require.Equal(t, old, kept)
	})
}
