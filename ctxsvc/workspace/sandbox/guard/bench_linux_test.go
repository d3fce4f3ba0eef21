package guard_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/dshtest"
)

// BenchmarkWatch is what the policy and the guard add to a command.
func BenchmarkWatch(b *testing.B) {
	for _, dirs := range []int{100, 5000} {
		b.Run(fmt.Sprint(dirs, " directories"), func(b *testing.B) {
			work := b.TempDir()
			require.NoError(b, exec.Command("git", "init", work).Run())
			for i := range dirs {
				require.NoError(b, os.MkdirAll(fmt.Sprint(work, "/", i%50, "/", i), 0o700))
			}
			tree := shelltest.Boot(b, dshtest.Options{Cwd: work, Env: []string{"HOME=/var/empty"}})
			policies := dshtest.Service(tree, sandbox.PolicyKey)
			time.Sleep(3 * time.Second) // new directories are read each time
			for b.Loop() {
				policies.Resolve(nil).Watch().End()
			}
		})
	}
}
