package dshtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// built remembers what this test process has brought up to date.
var built sync.Map

// build runs compile, once in each process and under a lock between them, for an
// output in a cache that all test packages share. The go command does no work
// when that is already current. The variant tells apart outputs of one name.
func build(t testing.TB, name, variant string, compile func(output string) error) string {
	t.Helper()
	key := wasm.Hash([]byte(Root(t) + os.Getenv("GOFLAGS") + variant))[:16]
	output := filepath.Join(sharedCache(t, "built"), key, name)
	once, _ := built.LoadOrStore(output, sync.OnceValue(func() error {
		lock := flock.New(output + ".lock")
		if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
			return err
		}
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		return compile(output)
	}))
	require.NoError(t, once.(func() error)())
	return output
}

// Root returns the top directory of the module under test, which need not be dsh.
func Root(t testing.TB) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "the test's working directory is not in a Go module")
		dir = filepath.Dir(dir)
	}
}

// Binary returns the path of the standard dsh program.
func Binary(t testing.TB) string { return Program(t, "github.com/dsh-go/dsh/cmd/dsh") }

// Program builds a main package and returns the path of the program. The package is given by
// its import path, or as the go command would find it from [Root], such as "./cmd/mydsh".
func Program(t testing.TB, pkg string) string {
	name := filepath.Join(Root(t), pkg)
	return build(t, filepath.Base(name), pkg, func(output string) error {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-o", output, pkg) // A commit need not link it anew.
		cmd.Dir = Root(t)
		if printed, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, printed)
		}
		return nil
	})
}

// Guest builds the Go plugin in dir, relative to [Root], and returns the
// module. Each setting, such as "version=2", sets a string variable of its main package.
func Guest(t testing.TB, dir string, settings ...string) []byte {
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "-X main."+setting)
	}
	variant := dir + ".wasm " + strings.Join(settings, " ")
	module := build(t, filepath.Base(dir)+".wasm", variant, func(output string) error {
		return guestbuild.Go(t.Context(), filepath.Join(Root(t), dir), output, flags...)
	})
	data, err := os.ReadFile(module)
	require.NoError(t, err)
	return data
}

// Rebuilt returns a [Guest] with another hash and the same code, for a test of a swap. If the
// guest has been compiled, the two share that work.
func Rebuilt(t testing.TB, dir string) []byte {
	const emptyCustomSection = "\x00\x02\x01x"
	module := Guest(t, dir)
	rebuilt := slices.Concat(module, []byte(emptyCustomSection))
	for _, cache := range []string{sharedCache(t, treeModules), sharedCache(t, programModules)} {
		compiled, _ := filepath.Glob(filepath.Join(cache, wasm.Hash(module), "native-*"))
		for _, native := range compiled {
			// A host checks what it finds there, and compiles the module if that is incomplete.
			copied := filepath.Join(cache, wasm.Hash(rebuilt), filepath.Base(native))
			_ = os.MkdirAll(filepath.Dir(copied), 0o700)
			_ = os.Link(native, copied)
		}
	}
	return rebuilt
}

// World is somewhere to run the real program: a home, a workspace and a scripted model.
type World struct {
	Home, Cwd string
	Env       []string
	Model     *modeltest.Server
	// Program is the path of the program to run, as from [Program]. If empty, it is [Binary].
	Program string

	auditor
	t testing.TB
}

// NewWorld makes a world that lasts until the test ends, when its logs must pass [Audit].
func NewWorld(t testing.TB, model modeltest.Script) *World {
	if model == nil {
		model = modeltest.Steps(modeltest.Say("done"))
	}
	w := &World{Home: directory(t, ""), Cwd: directory(t, ""), Model: modeltest.Start(t, model), t: t}
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(),
		"DSH_HOME=" + w.Home, "DEEPSEEK_BASE_URL=" + w.Model.URL, "DEEPSEEK_API_KEY=sk-test"}
	w.auditLater(t, w.Home, w.Model)
	shared := sharedCache(t, programModules)
	require.NoError(t, os.MkdirAll(shared, 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(w.Home, "cache"), 0o700))
	require.NoError(t, os.Symlink(shared, filepath.Join(w.Home, "cache", "wasm")))
	return w
}

// WriteFile writes a file and the directories above it.
func WriteFile[T string | []byte](t testing.TB, path string, content T) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// Process is a run of the program. It is killed when the test ends.
type Process struct {
	*exec.Cmd
	stdout, stderr lockedBuffer
	wait           func() error
}

// Command prepares a run, for a test that has to change it before [World.Launch].
func (w *World) Command(args ...string) *exec.Cmd {
	program := w.Program
	if program == "" {
		program = Binary(w.t)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Cwd, w.Env, Timeout
	return cmd
}

// Launch starts a command, collecting whichever of its outputs are not yet set.
func (w *World) Launch(cmd *exec.Cmd) *Process {
	w.t.Helper()
	p := &Process{Cmd: cmd, wait: sync.OnceValue(cmd.Wait)}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	// The race detector cannot see through a process that the script runs after what
	// the test has done so far. The server's lock shows it.
	w.Model.Requests()
	require.NoError(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill() // It has usually ended.
		if _ = p.wait(); w.t.Failed() {
			w.t.Logf("%q wrote to stderr:\n%s", cmd.Args[1:], p.Errors())
		}
	})
	return p
}

// Start starts the program.
func (w *World) Start(args ...string) *Process { return w.Launch(w.Command(args...)) }

// Run runs the program to its end.
func (w *World) Run(args ...string) *Process {
	p := w.Start(args...)
	p.Exit()
	return p
}

// Headless runs the headless profile to its end.
func (w *World) Headless(args ...string) *Process {
	return w.Run(append([]string{"--profile", "headless"}, args...)...)
}

// Exit waits for the process and returns its exit code, or -1 if a signal killed it.
func (p *Process) Exit() int {
	defer time.AfterFunc(Timeout, func() { _ = p.Process.Signal(syscall.SIGQUIT) }).Stop()
	_ = p.wait() // The process state holds the outcome.
	return p.ProcessState.ExitCode()
}

// Output returns what the process has written to stdout so far.
func (p *Process) Output() string { return p.stdout.String() }

// Errors returns what it has written to stderr so far.
func (p *Process) Errors() string { return p.stderr.String() }
