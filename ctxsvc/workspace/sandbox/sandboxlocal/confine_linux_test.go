package sandboxlocal_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	if len(os.Args) > 2 && os.Args[1] == changeFlag {
		for _, path := range os.Args[2:] {
			changeEveryWay(path)
		}
		syscall.Exit(0)
	}
	if len(os.Args) > 2 && os.Args[1] == socketFlag {
		useSocket(os.Args[2], os.Args[3:])
	}
	m.Run()
}

const secret = "s3cr3t"

// world is a tree under one back end, beneath a directory outside the temporary ones.
type world struct {
	*dshtest.Tree
	t             testing.TB
	caller        *agent.Agent // of the commands; none at first
	backend, root string
}

func eachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	for _, backend := range []string{"bubblewrap", "landlock"} {
		t.Run(backend, func(t *testing.T) { test(t, backend) })
	}
}

func outsideTemp(t testing.TB) string {
	root, err := os.MkdirTemp("/var/tmp", "dsh-test-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	return root
}

func newWorld(t testing.TB, backend string, mode sandbox.Mode, root, home string) *world {
	return newWorldWith(t, backend, mode, root, home, dshtest.Options{})
}

func newWorldWith(t testing.TB, backend string, mode sandbox.Mode, root, home string, options dshtest.Options) *world {
	w := &world{t: t, backend: backend, root: root}
	for _, name := range []string{".credentials.yaml.bak", "secrets/token", "session-store/old", "sessions/old", "plugin-state/a.json"} {
		w.write(home+"/"+name, "# "+secret+"\n")
	}
	w.write(home+"/.credentials.yaml", "version: 1\nrefs: {VALUE: "+secret+"}\n")
	w.write(home+"/.env", "VALUE="+secret+"\n")
	w.write(home+"/skills/a.md", "skill\n")
	w.write("work/old.txt", "old\n")
	w.write("work/src/a.txt", "a\n")
	w.write("outside/kept.txt", "kept\n")
	options.Home, options.Cwd = filepath.Join(root, home), filepath.Join(root, "work")
	options.Patch += fmt.Sprintf("\n- {id: sandbox-local, config: {backend: %s}}\n- {id: sandbox-policy, config: {mode: %s}}\n", backend, mode)
	shelltest.NeedBackend(t, backend)
	w.Tree = shelltest.Boot(t, options)
	return w
}

func (w *world) write(name, content string) {
	path := filepath.Join(w.root, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(w.t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(w.t, os.Rename(path+".new", path))
}

func (w *world) read(name string) string {
	data, err := os.ReadFile(filepath.Join(w.root, name))
	require.NoError(w.t, err)
	return string(data)
}

func (w *world) bash(command string) string { return shelltest.Bash(w.t, w.Tree, w.caller, command) }

func (w *world) allowed(commands ...string) {
	w.t.Helper()
	for _, command := range commands {
		assert.NotContains(w.t, w.bash(command), "[exit code", command)
	}
}

func (w *world) refused(commands ...string) {
	w.t.Helper()
	for _, command := range commands {
		output := w.bash(command)
		assert.Contains(w.t, output, "[exit code", command)
		assert.NotContains(w.t, output, secret, command)
	}
}

func TestConfinesWrites(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.allowed("echo new > new.txt", "mkdir -p x/y && mv new.txt x/y && ln x/y/new.txt hard && rm -r x", "rm $(mktemp)",
			"echo > /dev/null > /dev/stdout", "head -c1 /dev/urandom | cat /dev/stdin", "cat ../outside/kept.txt", "ls / /dev", "sleep 60 & kill $!")
		w.refused("echo x > ../outside/kept.txt", "rm ../outside/kept.txt", "truncate -s0 ../outside/kept.txt", "mkdir ../outside/d",
			"ln -s ../outside out && echo x > out/new", "ln ../outside/kept.txt linked", "mknod device c 1 3")
		assert.Equal(t, "kept\n", w.read("outside/kept.txt"))
		assert.Equal(t, "new\n", w.read("work/hard"))
		assert.Contains(t, w.bash("touch ../outside/new"), sandbox.DenialMarker(sandbox.WorkspaceWrite)+"\n"+sandbox.EscalationHint+"\n[exit code: 1]")

		w = newWorld(t, backend, sandbox.ReadOnly, outsideTemp(t), "home")
		w.allowed("cat old.txt > /dev/null")
		w.refused("echo x >> old.txt", "touch new", "mktemp", "mktemp -p /dev/shm", "cat ../home/.env")
		w.refused("chmod 0 old.txt", "chmod 644 ../home/.env", "chown $UID old.txt", "touch -d 2001-01-01 old.txt")
	})
}

func TestConfinesSecrets(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.write("outside/linked", secret)
		require.NoError(t, os.Symlink("../../outside/linked", w.HomePath("secrets", "link")))
		w.allowed("cat ../outside/kept.txt")
		w.allowed("cat $DSH_HOME/skills/a.md", "cat /proc/self/environ")
		w.refused("cat ../home/.env", "cat ../home/.credentials.yaml", "cat ../home/.credentials.yaml.bak", "cat ../home/secrets/token",
			"ln -s ../home/.env soft && cat soft", "ln ../home/.env hard && cat hard", "cat ../outside/linked", "cat /proc/self/root$DSH_HOME/.env",
			"cat ../home/session-store/old", "cat ../home/sessions/old", "cat ../home/plugin-state/a.json", "printenv VALUE", "printenv DEEPSEEK_API_KEY")
		for _, pid := range []string{fmt.Sprint(os.Getpid()), "$PPID"} {
			w.refused("cat /proc/"+pid+"/environ", "exec 3< /proc/"+pid+"/mem", "cat /proc/"+pid+"/root$DSH_HOME/.env")
		}
		assert.Regexp(t, `CapPrm:\s+0+(4fb)?\n`, w.bash("cat /proc/self/status"))
	})
}

func TestConfinesSecretsThatComeLater(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		require.NoError(t, os.RemoveAll(w.HomePath("secrets")))
		w.write("outside/linked", "")
		require.NoError(t, os.Symlink("../outside/linked", w.HomePath("linked.env")))
		output := w.meanwhile("cat ../home/{.env,secrets/new} ../outside/linked", func() {
			w.write("home/.env", secret)
			w.write("home/secrets/new", secret)
			w.write("outside/linked", secret)
		})
		assert.Contains(t, output, "exit code: 1")
		assert.NotContains(t, output, secret)
	})
}

// meanwhile returns the output of a command that began before a change, and acts after it.
func (w *world) meanwhile(command string, change func()) string {
	a := w.Agent()
	shelltest.Bash(w.t, w.Tree, a, "until [ -e src/go ]; do sleep 0.01; done; "+command, "run_in_background", true)
	change()
	w.write("work/src/go", "")
	return w.Call(a, "job_output", `{"job_id":"bash-1","wait":true,"timeout_ms":120000}`).Text
}

func TestConfinesAPatchThatIsSavedWhileACommandRuns(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.write("work/patch.yml", "patch\n")
		w.PatchFiles = []string{"patch.yml"}
		w.meanwhile("echo x > patch.yml; mv old.txt patch.yml; echo done > src/new.txt", func() { w.write("work/patch.yml", "saved\n") })
		assert.Equal(t, "saved\n", w.read("work/patch.yml"))
		assert.Equal(t, "done\n", w.read("work/src/new.txt"))
		w.allowed("echo x >> old.txt")
		assert.Equal(t, 1, strings.Count(w.Logs(), "cannot add or remove names at the top of the workspace"))
	})
}

func TestConfinesAPatchInTheTemporaryDirectory(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		root := outsideTemp(t)
		t.Setenv("TMPDIR", root+"/temp")
		require.NoError(t, os.Mkdir(root+"/temp", 0o700))
		w := newWorldWith(t, backend, sandbox.WorkspaceWrite, root, "home", dshtest.Options{Env: []string{"TMPDIR=" + root + "/temp"}})
		w.write("temp/patch.yml", "patch\n")
		w.PatchFiles = []string{root + "/temp/patch.yml"}
		w.allowed("touch new", "f=$(mktemp) && chmod 644 $f && rm $f", "cat ../temp/patch.yml")
		w.refused("echo x > ../temp/patch.yml")
	})
}

func TestConfinesAWorkspaceThatHoldsCode(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "work/deep/home")
		w.write("work/patch.yml", "patch\n")
		w.write("work/build/plugins/a.wasm", "code")
		w.write("work/linked/target/b.wasm", "code")
		w.write("work/later/other.txt", "")
		require.NoError(t, os.Symlink("target", filepath.Join(w.Cwd, "linked/plugins")))
		w.PatchFiles, w.PluginDirs = []string{"patch.yml"}, []string{"build/plugins", "linked/plugins", "later/not/yet"}
		w.allowed("echo x >> old.txt", "echo b > src/b.txt && mv src/b.txt src/c.txt", "cat patch.yml", "echo x > later/other.txt")
		w.refused("cat deep/home/.env", "cat deep/home/session-store/old", "mkdir -p deep/home/cache/new",
			"echo x > deep/home/settings.yaml", "echo x > deep/home/skills/a.md", "mkdir deep/home/new",
			"mv deep/home deep/moved", "mv deep moved", "echo x > patch.yml", "mv old.txt patch.yml", "rm patch.yml", "ln patch.yml src/hard",
			"touch build/plugins/new.wasm", "mv build moved", "rm linked/plugins", "echo x > linked/target/b.wasm", "mkdir -p later/not/yet")
		if backend == "bubblewrap" {
			w.allowed("touch deep/new build/new")
			w.refused("umount build/plugins", "unshare --user true")
		}
		for range 2 { // as an editor saves it
			w.write("work/patch.yml", "saved\n")
		}
		w.refused("echo x > patch.yml")
		assert.Equal(t, "saved\n", w.read("work/patch.yml"))
	})
}

func TestConfinesATemporaryHome(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, t.TempDir(), "home")
		w.allowed("echo x > new && cat new", "f=$(mktemp) && echo x > $f && cat $f && rm $f")
		w.refused("cat ../home/.env", "touch ../home/new", "mv ../home ../moved", "mv "+w.root+" "+w.root+"-moved")
	})
}

func TestConfinesAWorkspaceThatWasReplaced(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.allowed("touch first")
		require.NoError(t, os.RemoveAll(w.Cwd))
		w.write("work/fresh", "")
		w.allowed("cat fresh && touch second")
		require.NoError(t, os.RemoveAll(w.Cwd))
		require.NoError(t, os.Symlink("outside", w.Cwd))
		w.refused("echo x > kept.txt")
	})
}

// rerun runs tests of this package in another process.
func rerun(pattern string, env ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", "-test.run", pattern)
	cmd.Dir, cmd.Env = "/", append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "DSH_TEST_SANDBOX=" + os.Getenv("DSH_TEST_SANDBOX")}, env...)
	return cmd
}

func TestWithoutRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests already run without root")
	}
	cmd := rerun("^TestConfines")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestConfinesCommandsToTheLifeOfTheHost(t *testing.T) {
	if host := strings.Fields(os.Getenv("TEST_HOST")); len(host) > 0 {
		w := newWorld(t, host[0], sandbox.Mode(host[1]), host[2], "home")
		w.bash("exec 3> alive; (trap '' TERM HUP; setsid env -i sh -c 'echo up >&3; exec sleep 300' &) >/dev/null 2>&1")
		w.bash("exec 3> alive; echo up >&3; sleep 300")
		return
	}
	eachBackend(t, func(t *testing.T, backend string) {
		mode := sandbox.WorkspaceWrite
		killHost(t, newWorld(t, backend, mode, outsideTemp(t), "home"), mode)
	})
	t.Run("unconfined", func(t *testing.T) {
		killHost(t, newWorld(t, "auto", sandbox.FullAccess, outsideTemp(t), "home"), sandbox.FullAccess)
	})
}

// killHost sees the commands' end as that of a pipe which they hold open.
func killHost(t *testing.T, w *world, mode sandbox.Mode) {
	w.Close()
	fifo := filepath.Join(w.Cwd, "alive")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	held, err := os.OpenFile(fifo, os.O_RDWR, 0)
	require.NoError(t, err)
	alive, err := os.Open(fifo)
	require.NoError(t, err)
	defer alive.Close()
	require.NoError(t, alive.SetReadDeadline(time.Now().Add(dshtest.Timeout)))

	host := rerun("LifeOfTheHost", fmt.Sprintf("TEST_HOST=%s %s %s", w.backend, mode, w.root), "TMPDIR="+t.TempDir())
	require.NoError(t, host.Start())
	lines := bufio.NewScanner(alive)
	for range 2 {
		assert.True(t, lines.Scan(), "a command starts")
	}
	require.NoError(t, host.Process.Kill())
	assert.Error(t, host.Wait())
	held.Close()
	_, err = io.ReadAll(alive)
	assert.NoError(t, err, "no command is left")
}

func TestFailsClosed(t *testing.T) {
	for name, config := range map[string]string{
		"no back end":    "{backend: seatbelt}",
		"missing runner": "{runnerCommand: [/no/such/runner], runnerFailureSignatures: [broken]}",
		"failing runner": "{runnerCommand: [sh, -c, 'echo BROKEN: permission denied >&2; exit 1'], runnerFailureSignatures: [broken]}",
	} {
		t.Run(name, func(t *testing.T) {
			tree := shelltest.Boot(t, dshtest.Options{Patch: "- {id: sandbox-local, config: " + config + "}"})
			assert.ErrorIs(t, tree.Call(nil, "bash", shelltest.Args("touch ran")).Err, sandbox.Unavailable)
			assert.NoFileExists(t, filepath.Join(tree.Cwd, "ran"))
		})
	}
}

func TestCustomRunner(t *testing.T) {
	w := newWorld(t, "bubblewrap", sandbox.WorkspaceWrite, outsideTemp(t), "home")
	require.NoError(t, w.Repatch("- {id: sandbox-policy, config: {mode: workspace-write}}\n"+
		"- {id: sandbox-local, config: {runnerCommand: [bwrap], runnerFailureSignatures: ['bwrap: ']}}"))
	w.allowed("touch new")
	w.refused("touch ../outside/new", "cat ../home/.env", "no-such-command")
}

func BenchmarkCommand(b *testing.B) {
	for _, name := range []string{"bubblewrap", "landlock", "unconfined"} {
		b.Run(name, func(b *testing.B) {
			backend, mode := name, sandbox.WorkspaceWrite
			if name == "unconfined" {
				backend, mode = "auto", sandbox.FullAccess
			}
			w := newWorld(b, backend, mode, outsideTemp(b), "home")
			for b.Loop() {
				w.bash("echo hello")
			}
		})
	}
}
