// Package subprocesslocal starts programs on this machine.
//
// It does not fork them itself. A keeper, which is this executable run again
// with no environment, is their parent and adopts their orphans. When its
// connection to dsh closes, for whatever reason, it kills them all.
package subprocesslocal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const defaultGrace = 3 * time.Second

type service struct {
	cwd      string
	env      func() map[string]string
	keepers  *pool
	afterAll []func() // The pool's lock guards afterAll.
}

// Plugin provides [subprocess.Key]. The program must call [ServeIfHelper].
func Plugin() plugin.Definition {
	return plugin.Simple("subprocess-local", func(c *cordis.Context) error {
		info := launch.Key.Use(c)
		s := &service{cwd: info.Cwd, keepers: newPool(), env: info.Env.ForPrograms}
		return errors.Join(c.Defer("programs", s.close), subprocess.Key.Provide(c, s))
	}, launch.Key)
}

func (s *service) LookPath(name string) (string, error) {
	return lookPath(name, s.cwd, s.env()["PATH"])
}

// lookPath passes over relative entries of PATH, which a repository could fill.
func lookPath(name, dir, searchPath string) (string, error) {
	dirs := filepath.SplitList(cmp.Or(searchPath, "/usr/local/bin:/usr/bin:/bin"))
	if filepath.IsAbs(name) {
		dirs = []string{"/"}
	} else if strings.Contains(name, "/") {
		dirs = []string{dir}
	}
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", subprocess.SpawnFailed.Errorf("cannot find an executable %q", name)
}

func (s *service) prepare(spec subprocess.Spec) (request, error) {
	if len(spec.Argv) == 0 {
		return request{}, subprocess.SpawnFailed.Errorf("no program was named")
	}
	if spec.Terminal != nil {
		if err := checkSize(*spec.Terminal); err != nil {
			return request{}, subprocess.SpawnFailed.Errorf("%w", err)
		}
	}
	dir := cmp.Or(spec.Dir, s.cwd)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		const problem = "does not exist or is not a directory"
		return request{}, subprocess.SpawnFailed.Errorf("the working directory %q %s", dir, problem)
	}
	env := s.env()
	env["PWD"] = dir
	maps.Copy(env, spec.Env)
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	hasNUL := func(s string) bool { return strings.Contains(s, "\x00") }
	if slices.ContainsFunc(slices.Concat(spec.Argv, entries), hasNUL) {
		return request{}, subprocess.SpawnFailed.Errorf("an argument or variable cannot hold a NUL character")
	}
	path, err := lookPath(spec.Argv[0], dir, env["PATH"])
	return request{
		Path: []byte(path), Dir: []byte(dir), Argv: pack(spec.Argv), Env: pack(entries),
		Wrapped: spec.Isolation.Wrapper != nil, Landlock: spec.Isolation.Ruleset != nil,
		Writable: pack(spec.Isolation.Writable), Protected: pack(spec.Isolation.Protected),
		Sockets: pack(spec.Isolation.Sockets), Offline: spec.Isolation.Offline,
		Terminal: spec.Terminal,
	}, err
}

func (s *service) Spawn(ctx context.Context, spec subprocess.Spec) (subprocess.Process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	request, err := s.prepare(spec)
	if err != nil {
		return nil, err
	}
	keeper, release, err := s.keepers.acquire(spec.Isolation)
	if err != nil {
		return nil, request.noKeeper(err)
	}
	p, err := startProgram(ctx, keeper, request, spec)
	if err != nil {
		release()
		return nil, err
	}
	ctx, terminate := context.WithCancel(ctx)
	forget := context.AfterFunc(s.keepers.closing, terminate)
	p.wait = sync.OnceValues(func() (subprocess.Exit, error) {
		defer terminate()
		defer forget()
		defer release()
		return p.supervise(ctx, cmp.Or(spec.Grace, defaultGrace))
	})
	go func() { _, _ = p.wait() }()
	return p, nil
}
