package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for name := range outputs() {
		fresh, err := generate("../..", name)
		require.NoError(t, err)
		committed, err := os.ReadFile(filepath.Join("../..", name))
		require.NoError(t, err)
		assert.Equal(t, string(fresh), string(committed), "run go generate ./ctxsvc/bridge")
	}
}

func TestADeclarationMustSayWhatItNeeds(t *testing.T) {
	declare := func(comment string) (string, error) {
		root := t.TempDir()
		dir := filepath.Join(root, "ctxsvc", "wire")
		require.NoError(t, os.MkdirAll(dir, 0o755))
		source := "package wire\n\n" + comment + "\nconst Ping abi.Method[string, string] = \"net.ping\"\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "ping.go"), []byte(source), 0o644))
		var table bytes.Buffer
		err := writeMethods(root, &table)
		return table.String(), err
	}
	table, err := declare("// Ping asks, as [Ping] does.\n//\n// Service: net. Grant: ping.")
	require.NoError(t, err)
	assert.Contains(t, table, `{"Ping", "net", "ping", "",`+"\n\"Asks, as `net.ping` does.\"}")
	table, err = declare("// Ping asks.\n//\n// Service: none. Grant: ping:HOST.")
	require.NoError(t, err)
	assert.Contains(t, table, `{"Ping", "", "", "ping:HOST",`)
	for _, comment := range []string{"", "// Ping needs the grant ping.", "// Service: net. Grant: ping."} {
		_, err = declare(comment)
		assert.ErrorContains(t, err, "ping.go:", comment)
	}
}
