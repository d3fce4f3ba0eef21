package sandboxlocal_test

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/dshtest"
)

// insideFilter reports whether the test runs under an outer filter that has a verdict
// for one system call. If not, it runs the test again under one.
func insideFilter(t *testing.T, call, verdict uint32, flags uintptr) bool {
	if os.Getenv("TEST_FILTERED") != "" {
		return true
	}
	shelltest.NeedBackend(t, "landlock")
	runtime.LockOSThread() // for good, so that the thread ends with the test
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: verdict},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	require.Zero(t, errno)
	if flags != 0 {
		defer unix.Close(int(listener))
	}
	output, err := rerun("^"+t.Name()+"$", "TEST_FILTERED=1").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return false
}

// withholdsAll checks that a command with no network reaches neither kind of server.
func withholdsAll(t *testing.T, backend string) {
	w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "network: false")
	var visits atomic.Int32
	w.refused(use+"dial tcp "+standIn(t, "tcp", "127.0.0.1:0", &visits), use+"dial unix "+standIn(t, "unix", w.root+"/bus", &visits))
	assert.Zero(t, visits.Load())
}

func TestSocketsInAContainerThatForbidsBorrowingThem(t *testing.T) {
	if !insideFilter(t, unix.SYS_PIDFD_GETFD, unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM), 0) {
		return
	}
	eachBackend(t, func(t *testing.T, backend string) {
		withholdsAll(t, backend)
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "")
		assert.Equal(t, "hello", w.bash(use+"both unix own"))
		assert.Equal(t, "hello", w.bash(use+"both tcp 127.0.0.1:0"))
		described, err := dshtest.Service(w.Tree, sandbox.Key).(sandbox.Describer).Backend()
		require.NoError(t, err)
		assert.Regexp(t, "pidfd_getfd", described.Advice)
	})
}

func TestSocketsInASandboxThatHoldsTheListener(t *testing.T) {
	if !insideFilter(t, unix.SYS_ACCT, unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER) {
		return
	}
	eachBackend(t, func(t *testing.T, backend string) {
		withholdsAll(t, backend)
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "")
		w.refused(use + "both unix own")
		assert.Equal(t, "hello", w.bash(use+"both tcp 127.0.0.1:0"))
	})
}
