package apps

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/text"
)

func review(ctx context.Context, stdin io.Reader) (string, error) {
	return ReadTask(ctx, "review", stdin, slog.New(slog.DiscardHandler))
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func TestAFileOrPipeIsAddedToTheTask(t *testing.T) {
	for input, want := range map[string]string{
		"\ufeff a\r\ncaf\xe9\r\n": "review\n\n<stdin>\n a\ncaf\uFFFD\n</stdin>",
		"\xff\xfea\x00":           "review\n\n<stdin>\na\n</stdin>",
		"":                        "review",
		" \n":                     "review",
	} {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(input), 0o600))
		file, err := os.Open(path)
		require.NoError(t, err)
		r, w := pipe(t)
		go func() { _, _ = w.WriteString(input); w.Close() }()
		for _, stdin := range []io.Reader{file, r} {
			task, err := review(t.Context(), stdin)
			require.NoError(t, err)
			assert.Equal(t, want, task)
		}
		file.Close()
	}
}

func TestBinaryOrHugeInputIsRefused(t *testing.T) {
	for says, input := range map[string]string{"not text": "a\x00b", "8 MiB": strings.Repeat("a", text.MaxFileBytes+1)} {
		r, w := pipe(t)
		go func() { _, _ = w.WriteString(input); w.Close() }()
		_, err := review(t.Context(), r)
		assert.ErrorContains(t, err, says)
	}
}

func TestASocketIsLeftAloneAndAWaitCanBeInterrupted(t *testing.T) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer syscall.Close(ends[1])
	socket := os.NewFile(uintptr(ends[0]), "socket")
	defer socket.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	task, err := review(ctx, socket)
	require.NoError(t, err)
	assert.Equal(t, "review", task)

	r, _ := pipe(t)
	_, err = review(ctx, r)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAnIdleCallerIsToldFromASlowProducer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	r, w := pipe(t)
	assert.True(t, onlyCallersWrite(r))
	producer := exec.CommandContext(t.Context(), "sleep", "60")
	producer.Stdout = w
	require.NoError(t, producer.Start())
	t.Cleanup(func() { _ = producer.Wait() })
	assert.False(t, onlyCallersWrite(r))
}
