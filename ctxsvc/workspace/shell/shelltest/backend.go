package shelltest

import (
	"os"
	"os/exec"
	"testing"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// NeedBackend skips a test if this system lacks bubblewrap or landlock. It does not ask
// dsh, whose faults must fail the test. With DSH_TEST_SANDBOX=1 it never skips.
func NeedBackend(t testing.TB, backend string) {
	t.Helper()
	if os.Getenv("DSH_TEST_SANDBOX") == "1" {
		return
	}
	var err error
	switch backend {
	case "bubblewrap":
		err = exec.Command("bwrap", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run()
	case "landlock":
		_, err = landlock.LandlockGetABIVersion()
	}
	if err != nil {
		t.Skipf("this system lacks %s (%v); DSH_TEST_SANDBOX=1 insists", backend, err)
	}
}
