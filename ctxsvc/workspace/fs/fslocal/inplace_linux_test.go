package fslocal

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAModeThatForbidsReadingCanBeChangedBack(t *testing.T) {
	w := newWorld(t, map[string]string{"dir/file": ""})
	// Root could read it anyway. The thread gives up that right, and ends with the test.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	require.NoError(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
	for _, name := range []string{"dir/file", "dir"} {
		target := w.target(name)
		for _, mode := range []uint32{0, 0o700} {
			require.NoError(t, w.Chmod(t.Context(), w.policy, target, mode))
			info, err := w.Stat(t.Context(), target.Key)
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode&0o777)
		}
	}
}
