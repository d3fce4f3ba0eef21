package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestMain(m *testing.M) {
	wasm.ServeIfCompiler()
	os.Exit(m.Run())
}

func TestLinesPassThroughADroppedFilter(t *testing.T) {
	dir := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(dir, "shout.wasm"), dshtest.Guest(t, "examples/embed/shout"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cordis.patch.yml"), []byte("- {id: shout, config: {suffix: '!'}}"), 0o600))
	var out strings.Builder
	require.NoError(t, run(t.Context(), dir, strings.NewReader("one\r\ntwo"), &out))
	require.Equal(t, "ONE!\nTWO!\n", out.String())
}
