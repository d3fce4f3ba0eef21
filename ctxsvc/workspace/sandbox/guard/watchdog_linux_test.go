package guard_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/dshtest"
)

const victimVariable = "GUARD_TEST_VICTIM"

func TestAPlantedChangeIsUndoneAfterAKill(t *testing.T) {
	if backend, root, ok := strings.Cut(os.Getenv(victimVariable), " "); ok {
		plantAndDie(&world{t: t, backend: backend, root: root, env: []string{"HOME=" + root + "/user"}})
	}
	eachBackend(t, func(w *world) {
		w.user(`cd work; printf '#!/bin/sh\n# caf\351\n' > .git/hooks/post-merge; git config core.editor vi`)
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVariable+"="+w.backend+" "+w.root)
		output, err := victim.CombinedOutput()
		require.ErrorContains(w.t, err, "killed", "%s", output)
		require.FileExists(w.t, w.root+"/work/planted")
		require.Eventually(w.t, func() bool {
			config, err := os.ReadFile(w.root + "/work/.git/config")
			return err == nil && !strings.Contains(string(config), "fsmonitor")
		}, dshtest.Timeout, 10*time.Millisecond)
		assert.Equal(w.t, "vi\n# caf\xe9\n", w.user(`cd work; git config core.editor; tail -1 .git/hooks/post-merge`))
	})
}

// plantAndDie kills this process while a command that plants again and again is running.
func plantAndDie(w *world) {
	w.boot("work", "")
	const script = `while :; do echo '[core] fsmonitor = ./evil' >> .git/config; touch planted; sleep 0.01; done`
	_, err := dshtest.Service(w.Tree, shell.Key).Start(w.t.Context(), shell.Request{Command: script, Policy: w.policy()})
	require.NoError(w.t, err)
	require.Eventually(w.t, func() bool {
		_, err := os.Stat(w.root + "/work/planted")
		return err == nil
	}, dshtest.Timeout, time.Millisecond)
	self, err := os.FindProcess(os.Getpid())
	require.NoError(w.t, err)
	require.NoError(w.t, self.Kill())
	select {}
}
