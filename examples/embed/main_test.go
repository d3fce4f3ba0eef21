package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// It runs the real program, which is also the process that compiles the filter.
func TestLinesPassThroughADroppedFilter(t *testing.T) {
	dir := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(dir, "shout.wasm"), dshtest.Guest(t, "examples/embed/shout"))
	dshtest.WriteFile(t, filepath.Join(dir, "cordis.patch.yml"), "- {id: shout, config: {suffix: '!'}}")
	program := exec.CommandContext(t.Context(), "go", "run", ".", dir)
	program.Stdin, program.Stderr = strings.NewReader("one\r\ntwo"), t.Output()
	out, err := program.Output()
	require.NoError(t, err)
	require.Equal(t, "ONE!\nTWO!\n", string(out))
}
