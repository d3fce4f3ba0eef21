package sandboxlocal_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

const changeFlag = "--change-attributes"

// changeEveryWay is a program that tries each system call on a file. It prints the
// outcome of each and the attributes that the file then has.
func changeEveryWay(path string) {
	if top, below, mounted := strings.Cut(path, ":"); mounted { // on such a mount, the file's path seems to be below
		tree, _ := unix.OpenTree(unix.AT_FDCWD, top, unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE)
		path = fmt.Sprint("/proc/self/fd/", tree, below)
	}
	fd, _ := unix.Open(path, unix.O_RDONLY, 0)
	dir, _ := unix.Open(filepath.Dir(path), unix.O_PATH, 0)
	name, user := filepath.Base(path), os.Getuid()
	report := func(call string, err error) {
		var stat unix.Stat_t
		value := make([]byte, 10)
		size, _ := unix.Getxattr(path, "user.note", value)
		_ = unix.Stat(path, &stat)
		fmt.Printf("%s: %v %o %d %s\n", call, err, stat.Mode, stat.Mtim.Nano(), value[:max(size, 0)])
	}
	report("utimensat", unix.UtimesNanoAt(dir, name, []unix.Timespec{{Sec: 1}, {Sec: 2, Nsec: 3}}, 0))
	report("futimes", unix.Futimes(fd, []unix.Timeval{{Sec: 1}, {Sec: 4, Usec: 5}}))
	report("fchmod", unix.Fchmod(fd, 0o640))
	report("fchmodat", unix.Fchmodat(dir, name, 0o660, 0))
	report("lchmod", unix.Chmod(fmt.Sprint("/proc/self/fd/", fd), 0o664))
	report("fchown", unix.Fchown(fd, user, -1))
	report("fchownat", unix.Fchownat(fd, "", user, -1, unix.AT_EMPTY_PATH))
	report("setxattr", unix.Setxattr(path, "user.note", []byte("one"), 0))
	report("removexattr", unix.Removexattr(path, "user.note"))
	report("lsetxattr", unix.Lsetxattr(path, "user.note", []byte("two"), unix.XATTR_CREATE))
	report("lremovexattr", unix.Lremovexattr(path, "user.note"))
	report("fsetxattr", unix.Fsetxattr(fd, "user.note", nil, 0))
	report("fremovexattr", unix.Fremovexattr(fd, "user.note"))
	if twin := path + ".twin"; unix.Link(path, twin) == nil {
		unnamed, _ := unix.Open(twin, unix.O_RDONLY, 0)
		_ = unix.Unlink(twin)
		report("fchmod by a lost name", unix.Fchmod(unnamed, 0o644))
	} else {
		report("fchmod again", unix.Fchmod(fd, 0o644))
	}
	if runtime.GOARCH == "amd64" {
		text, _ := unix.BytePtrFromString(path)
		for _, call := range [][3]uintptr{{90, 0o600}, {92, uintptr(user), ^uintptr(0)}, {94, uintptr(user), ^uintptr(0)}} {
			_, _, errno := unix.Syscall(call[0], uintptr(unsafe.Pointer(text)), call[1], call[2])
			report(fmt.Sprint("call ", call[0]), errno)
		}
		for _, number := range []uintptr{132, 235} { // utime and utimes
			_, _, errno := unix.Syscall(number, uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(&[4]int64{6, 1e5, 1e10, 9})), 0)
			report(fmt.Sprint("call ", number), errno)
		}
	}
}

// changer returns a command that runs changeEveryWay.
func (w *world) changer() string { return w.self() + " " + changeFlag + " " }

// self returns a path to this program that a command can run.
func (w *world) self() string {
	self, err := os.Executable()
	require.NoError(w.t, err)
	if unix.Access(self, unix.X_OK) == nil {
		return self
	}
	program, err := os.ReadFile("/proc/self/exe") // as another user, who cannot reach its directory
	require.NoError(w.t, err)
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	require.NoError(w.t, os.WriteFile(filepath.Join(w.root, "changer"), program, 0o700))
	return "../changer"
}

func changeTime(t *testing.T, path string) unix.Timespec {
	var stat unix.Stat_t
	require.NoError(t, unix.Stat(path, &stat))
	return stat.Ctim
}

func TestConfinesAttributes(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.write("work/plugins/a.wasm", "code")
		w.write("work/src/twin.txt", "a\n")
		w.PluginDirs = []string{"plugins"}
		changer := w.changer()
		unconfined := rerun("")
		unconfined.Args = []string{"changer", changeFlag, w.Cwd + "/src/twin.txt"}
		want, err := unconfined.Output()
		require.NoError(t, err)
		assert.Equal(t, string(want), w.bash(changer+"src/a.txt"))

		w.allowed("cd src && ln -s ../../outside/kept.txt out && touch -h out && chown -h $UID out", "touch /dev/null", "chmod 700 . src/ $PWD/src /proc/self/cwd/src",
			"exec 3< src/a.txt; chmod 0 src; chmod 600 /dev/fd/3; done=$?; chmod 700 src; exit $done",
			"cd src && cp -a a.txt copy && mkdir x && tar cf - a.txt out | tar xpf - -C x")
		assert.Contains(t, w.bash("chmod 600 ../outside/kept.txt"), sandbox.DenialMarker(sandbox.WorkspaceWrite))
		const guarded = "../outside/kept.txt ../outside ../home/.env ../home/skills/a.md plugins/a.wasm src/out"
		changeTimes := func() (times []unix.Timespec) {
			for name := range strings.FieldsSeq(guarded) {
				times = append(times, changeTime(t, filepath.Join(w.Cwd, name)))
			}
			return times
		}
		before := changeTimes()
		output := w.bash(changer + guarded)
		assert.Equal(t, len(before)*strings.Count(string(want), "\n"), strings.Count(output, "\n"), output)
		w.refused("touch "+guarded, "chmod 777 "+guarded, "chmod 777 /proc/self/cwd/../outside", "chattr +d "+guarded)
		assert.Equal(t, before, changeTimes(), output)
	})
}

func TestAMountOfACommandsOwnDoesNotFoolTheSupervisor(t *testing.T) {
	probe := exec.Command("unshare", "--user", "--mount", "--keep-caps", "--propagation", "unchanged", "true")
	if output, err := probe.CombinedOutput(); err != nil {
		t.Skipf("this system gives no user namespace even outside the sandbox: %v: %s", err, output)
	}
	w := newWorld(t, "landlock", sandbox.WorkspaceWrite, outsideTemp(t), "home")
	lookalike := "outside" + w.Cwd + "/old.txt"
	w.write(lookalike, "")
	before := changeTime(t, filepath.Join(w.root, lookalike))
	output := w.bash("unshare --user --mount --keep-caps --propagation unchanged " + w.changer() + "../outside:" + w.Cwd + "/old.txt")
	assert.Contains(t, output, "fchmodat: permission denied")
	assert.Equal(t, before, changeTime(t, filepath.Join(w.root, lookalike)))
}

func TestAnotherUserGainsNoRightsFromTheSupervisor(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root's commands can become another user")
	}
	w := newWorld(t, "landlock", sandbox.WorkspaceWrite, outsideTemp(t), "home")
	const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	w.allowed("touch theirs && chown 65534 theirs", asNobody+"chmod 600 theirs")
	w.allowed("setpriv --reuid 65534 --regid 65534 --groups 50,51 chgrp 51 theirs")
	w.refused(asNobody+"chmod 666 old.txt", asNobody+"chown 65534 old.txt", asNobody+"chgrp 50 theirs")
	w.allowed("chmod 640 old.txt")
}

func TestAProtectedFileStaysSoWhenItLosesItsName(t *testing.T) {
	w := newWorld(t, "landlock", sandbox.WorkspaceWrite, outsideTemp(t), "home")
	w.write("work/src/patch.yaml", "[]\n")
	patch, kept := w.Cwd+"/src/patch.yaml", w.root+"/outside/patch.yaml"
	w.PatchFiles = append(w.PatchFiles, patch)
	require.NoError(t, errors.Join(os.Link(patch, kept), unix.Mkfifo(w.Cwd+"/turn", 0o600)))
	go func() {
		_, _ = os.ReadFile(w.Cwd + "/turn")
		_ = os.Remove(patch)
	}()
	output := w.bash("exec 3< src/patch.yaml; : > turn; while [ -e src/patch.yaml ]; do sleep 0.01; done; chmod 666 /dev/fd/3")
	assert.Contains(t, output, "Permission denied")
}

func TestAProcessThatOutlivesItsCommandCanChangeAttributes(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		w.allowed("mkfifo begin end; (read < begin; chmod 640 old.txt; stat -c %a old.txt > end) > /dev/null 2>&1 &")
		assert.Equal(t, "640\n", w.bash("echo > begin; cat end"))
	})
}
