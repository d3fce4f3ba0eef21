package terminal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestAProjectRuleHoldsInALaterRun(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(escalate("file"), modeltest.Say("done")))
	file := filepath.Join(w.Cwd, "file")
	s := sit(t, w, "go")
	assert.Contains(t, s.answer("[y/N] ", "p\n"), "Rule: allow `touch file` in ")
	require.Equal(t, 0, s.Exit())
	require.NoError(t, os.Remove(file))

	assert.Contains(t, w.Headless("--permission", "read-only", "go").Errors(), "approval refused")
	assert.NoFileExists(t, file)
	assert.Empty(t, w.Headless("go").Errors())
	assert.FileExists(t, file)
}

func TestPermissionFlagReachesTheAgentsOfARun(t *testing.T) {
	for preset, allowed := range map[string]bool{"read-only": false, "workspace-write": true} {
		for _, command := range [][]string{{"workflow", "run", "flow.js"}, {"ralph", "--max-rounds", "1", "go"}} {
			write := modeltest.Use("write", map[string]string{"file_path": "file", "content": "a"})
			w := dshtest.NewWorld(t, modeltest.Steps(write, modeltest.Say("done"), modeltest.Say("done"), modeltest.Say("done")))
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "flow.js"), `return await agent("go")`)
			p := w.Run(append(command, "--permission", preset)...)
			_, err := os.Stat(filepath.Join(w.Cwd, "file"))
			assert.Equal(t, allowed, err == nil, "%v %s: %s", command, preset, p.Errors())
		}
	}
}

func TestPermissionFlag(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("done")))
	require.Equal(t, 0, w.Run("-p", "--permission", "danger-full-access", "go").Exit())
	assert.Contains(t, w.Run("-p", "--continue", "/permission").Output(), "preset: danger-full-access")
	assert.Contains(t, w.Run("-p", "--continue", "--permission=read-only", "/permission").Output(), "preset: read-only")
	assert.Contains(t, w.Run("-p", "--permission", "all", "go").Errors(), "--permission must be one of")
}
