package fslocal

import (
	"go/build"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

func goSource(b *testing.B, glob string) fs.Query {
	root, err := new(files).Resolve(b.Context(), "", filepath.Join(build.Default.GOROOT, "src"))
	require.NoError(b, err)
	return fs.Query{Root: root, Glob: glob, MaxBytes: 100 << 20}
}

func BenchmarkGlob(b *testing.B) {
	query := goSource(b, "**/*_test.go")
	for b.Loop() {
		_, err := new(files).Glob(b.Context(), sandbox.Policy{Mode: sandbox.ReadOnly}, query)
		require.NoError(b, err)
	}
}

func BenchmarkGrep(b *testing.B) {
	query := goSource(b, "")
	for _, pattern := range []string{`ErrUnexpectedEOF`, `(?i)deadline exceeded`, `TODO|FIXME|XXX`, `deadline|canceled|interrupt|timed out`, `func \(\w+ \*?\w+\) Close\(`, `\b[A-Z]{12}\b`} {
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				_, err := new(files).Grep(b.Context(), sandbox.Policy{Mode: sandbox.ReadOnly}, query, pattern)
				require.NoError(b, err)
			}
		})
	}
}
