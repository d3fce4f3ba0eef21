package script_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
)

func BenchmarkColdRun(b *testing.B) {
	for b.Loop() {
		pool := script.NewPool(512)
		_, err := run(b.Context(), pool, newJob("return 1"))
		require.NoError(b, err)
		pool.Close()
	}
}

func BenchmarkWarmRun(b *testing.B) { benchmark(b, "return 1") }

// BenchmarkRecords builds, serialises, parses, sorts and groups 5,000 records.
func BenchmarkRecords(b *testing.B) {
	benchmark(b, `
		const rows = Array.from({ length: 5000 }, (_, id) => ({ id, rank: id * 7919 % 10007, path: 'dir' + id % 50 + '/' + id, tags: ['a', 'b' + id % 7] }))
		const kept = JSON.parse(JSON.stringify(rows)).filter(row => row.rank % 3).sort((a, b) => a.rank - b.rank)
		return Map.groupBy(kept, row => row.path.split('/')[0]).size`)
}

func benchmark(b *testing.B, source string) {
	pool := newPool(b, 512)
	for b.Loop() {
		_, err := run(b.Context(), pool, newJob(source))
		require.NoError(b, err)
	}
}
