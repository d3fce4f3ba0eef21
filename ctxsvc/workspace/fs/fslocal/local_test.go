package fslocal

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// world is a workspace that holds the home, beside a directory that is not writable.
type world struct {
	*files
	t      *testing.T
	policy sandbox.Policy
}

func newWorld(t *testing.T, contents map[string]string) world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	w := world{new(files), t, sandbox.Policy{Mode: sandbox.WorkspaceWrite, Workspace: top + "/work"}}
	w.policy.Writable, w.policy.Protected = []string{w.at(".")}, []string{w.at("home")}
	w.policy.Hidden = []string{w.at("home/.env"), w.at("home/secrets")}
	for name, content := range contents {
		w.put(name, content)
	}
	w.put("home/.env", "s3cr3t\n")
	w.put("home/secrets/token", "s3cr3t\n")
	require.NoError(t, os.MkdirAll(w.at("../outside"), 0o777))
	return w
}

func (w world) at(name string) string { return filepath.Join(w.policy.Workspace, name) }

func (w world) put(name, content string) {
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.at(name)), 0o777))
	require.NoError(w.t, os.WriteFile(w.at(name), []byte(content), 0o644))
}

func (w world) link(name, to string) { require.NoError(w.t, os.Symlink(to, w.at(name))) }

func (w world) target(name string) fs.Target {
	target, err := w.Resolve(w.t.Context(), w.policy.Workspace, name)
	require.NoError(w.t, err)
	return target
}

func (w world) read(target fs.Target) (string, error) {
	file, _, err := w.Open(w.t.Context(), w.policy, target)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func (w world) content(name string) string {
	data, err := os.ReadFile(w.at(name))
	require.NoError(w.t, err)
	return string(data)
}

func (w world) write(target fs.Target, guard fs.Guard, content string) (fs.Version, error) {
	return w.Update(w.t.Context(), w.policy, target, guard, func(io.Reader, int64) (string, error) { return content, nil })
}

func TestResolveFollowsLinksBeforeDots(t *testing.T) {
	w := newWorld(t, map[string]string{"a/b/file": ""})
	w.link("short", "a/b")
	w.link("dangling", "../outside/new")
	w.link("loop", "loop")
	assert.Equal(t, fs.Target{Key: w.at("a/b/file"), Path: w.at("short/file")}, w.target("./short//file"))
	assert.Equal(t, fs.Target{Key: w.at("a/x"), Path: w.at("a/x")}, w.target("short/../x"))
	assert.Equal(t, w.at("../outside/new"), w.target("dangling").Key)
	assert.Equal(t, w.at("../outside/new"), w.target("missing/../dangling").Key)
	_, err := w.Resolve(w.t.Context(), w.at("."), "loop")
	assert.ErrorIs(t, err, fs.IOError)
}

func TestSecretsCannotBeReadByAnyRoute(t *testing.T) {
	w := newWorld(t, map[string]string{"plain": "no s3cr3t\n"})
	w.link("soft", "home/.env")
	w.link("dir", "home/secrets")
	w.link("process", "/proc/self")
	require.NoError(t, os.Link(w.at("home/.env"), w.at("hard")))
	require.NoError(t, os.Link(w.at("home/secrets/token"), w.at("hard-token")))
	for _, name := range []string{"home/.env", "soft", "dir/token", "hard", "hard-token", "/proc/self/environ", "/proc/self/mem", "/proc/self/fd/0", "process/environ"} {
		_, err := w.read(w.target(name))
		assert.ErrorIs(t, err, fs.SandboxDenied, name)
		_, err = w.Grep(t.Context(), w.policy, fs.Query{Root: w.target(name), MaxBytes: 1000}, ".")
		assert.ErrorIs(t, err, fs.SandboxDenied, name)
	}
	assert.Equal(t, []string{"plain"}, w.grep(".", "*", "s3cr3t"))
	_, err := w.write(w.target("hard"), fs.Guard{}, "an edit would return what was there")
	assert.ErrorIs(t, err, fs.SandboxDenied)

	w.policy.Mode = sandbox.FullAccess
	content, err := w.read(w.target("hard"))
	assert.NoError(t, err)
	assert.Equal(t, "s3cr3t\n", content)
	_, err = fs.ReadUnasked(t.Context(), w, w.policy, w.at("soft"), 1000)
	assert.ErrorIs(t, err, fs.SandboxDenied)
}

func TestASecondMountOfTheHomeIsNoRoute(t *testing.T) {
	w := newWorld(t, map[string]string{"secrets/token": "the project's own"})
	var stat unix.Stat_t
	require.NoError(t, unix.Stat(w.at("home/secrets/token"), &stat))
	assert.True(t, newReader(w.policy).isHidden("/mounted/again/Secrets/token", &stat))
	_, err := w.read(w.target("secrets/token"))
	assert.NoError(t, err)
}

func TestOwnDatabaseIsNeverOpened(t *testing.T) {
	w := newWorld(t, map[string]string{"home/store/a.db": "text\n", "home/store/a.db-shm": "text\n", "home/store/a.txt": "text\n"})
	w.policy.Mode, w.policy.Hidden = sandbox.FullAccess, []string{w.at("home/store")}
	_, err := w.read(w.target("home/store/a.db"))
	assert.ErrorIs(t, err, fs.NotText)
	found, err := w.Grep(t.Context(), w.policy, fs.Query{Root: w.target("home/store"), MaxBytes: 1000}, "text")
	require.NoError(t, err)
	assert.Equal(t, fs.Found[fs.Match]{Items: []fs.Match{{Path: "a.txt", LineNumber: 1, Line: "text"}}}, found)
}

func TestWritesStayInsideThePolicy(t *testing.T) {
	w := newWorld(t, nil)
	w.link("out", "../outside")
	w.link("dangling", "home/plugins/new.wasm")
	for _, name := range []string{"../outside/a", "../work-too/a", "out/a", "dangling", "home/plugins/a.wasm"} {
		_, err := w.write(w.target(name), fs.Guard{}, "x")
		assert.ErrorIs(t, err, fs.SandboxDenied, name)
		assert.NoFileExists(t, w.target(name).Key)
	}
	assert.NoDirExists(t, w.at("home/plugins"))
}

func TestALinkSwappedInAfterTheCheckIsNotFollowed(t *testing.T) {
	w := newWorld(t, nil)
	inDir, secretInDir, file := w.target("dir/new"), w.target("dir/.env"), w.target("file")
	w.link("dir", "home")
	w.link("file", "home/.env")
	for _, target := range []fs.Target{inDir, secretInDir, file} {
		_, err := w.read(target)
		assert.Error(t, err)
		_, err = w.write(target, fs.Guard{}, "x")
		assert.Error(t, err)
	}
	assert.NoFileExists(t, w.at("home/new"))
	assert.Equal(t, "s3cr3t\n", w.content("home/.env"))
}

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	w := newWorld(t, map[string]string{"file": ""})
	require.NoError(t, unix.Mkfifo(w.at("pipe"), 0o600))
	for name, code := range map[string]error{"pipe": fs.NotRegularFile, "/dev/zero": fs.NotRegularFile, ".": fs.NotRegularFile, "/": fs.NotRegularFile, "no/file": fs.NotFound, "file/below": fs.NotDirectory} {
		_, err := w.read(w.target(name))
		assert.ErrorIs(t, err, code, name)
	}
	_, err := w.write(w.target("pipe"), fs.Guard{}, "x")
	assert.ErrorIs(t, err, fs.NotRegularFile)
	assert.Empty(t, w.grep(".", "", "x"))
}

func TestWritesKeepModesAndLinks(t *testing.T) {
	w := newWorld(t, map[string]string{"script": "old"})
	require.NoError(t, os.Chmod(w.at("script"), 0o751))
	w.link("alias", "script")
	defer unix.Umask(unix.Umask(0o027))
	for name, mode := range map[string]os.FileMode{"alias": 0o751, "new/dir/file": 0o640} {
		version, err := w.write(w.target(name), fs.Guard{}, "new")
		require.NoError(t, err)
		stat, err := os.Stat(w.at(name))
		require.NoError(t, err)
		assert.Equal(t, mode, stat.Mode())
		info, _ := w.Stat(t.Context(), w.at(name))
		assert.Equal(t, info.Version, version)
	}
	assert.Equal(t, "new", w.content("script"))
	entries, err := w.List(t.Context(), w.policy, w.target("."))
	require.NoError(t, err)
	assert.Equal(t, []fs.Entry{{Name: "alias", IsLink: true}, {Name: "home", IsDir: true}, {Name: "new", IsDir: true}, {Name: "script"}}, entries)
}

func TestOfRacingUpdatesExactlyOneWins(t *testing.T) {
	w := newWorld(t, nil)
	target, guard, loss := w.target("file"), fs.Guard{IfAbsent: true}, fs.NotObserved
	for range 10 {
		var racers sync.WaitGroup
		winners := make(chan fs.Version, 4)
		for i := range cap(winners) {
			racers.Go(func() {
				if version, err := w.write(target, guard, strings.Repeat("x", i)); err == nil {
					winners <- version
				} else {
					assert.ErrorIs(t, err, loss)
				}
			})
		}
		racers.Wait()
		require.Len(t, winners, 1)
		guard, loss = fs.Guard{IfVersion: <-winners}, fs.StaleVersion
	}
}

func TestAChangeByAnotherProgramDuringAnUpdateIsKept(t *testing.T) {
	w := newWorld(t, map[string]string{"old": "first"})
	for name, code := range map[string]error{"old": fs.StaleVersion, "new": fs.NotObserved} {
		_, err := w.Update(t.Context(), w.policy, w.target(name), fs.Guard{}, func(io.Reader, int64) (string, error) {
			w.put(name, "theirs")
			return "ours", nil
		})
		assert.ErrorIs(t, err, code)
		assert.Equal(t, "theirs", w.content(name))
	}
	drafts, _ := filepath.Glob(w.at(".dsh-*"))
	assert.Empty(t, drafts)
}
