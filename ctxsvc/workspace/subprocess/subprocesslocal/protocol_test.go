package subprocesslocal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func connected(t *testing.T) (near, far *line) {
	near, socket, err := linePair()
	require.NoError(t, err)
	far, err = newLine(socket)
	require.NoError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

// Any strings cross a line unchanged, and any bytes on it end in values or an error.
func FuzzProtocol(f *testing.F) {
	f.Add("bash\x00-c\x00\x00caf\xe9\n", []byte(`{"Argv":"YQ==","Landlock":true}`+"\n15\n"))
	f.Fuzz(func(t *testing.T, joined string, noise []byte) {
		near, far := connected(t)
		argv := strings.Split(joined, "\x00")
		go func() {
			_ = near.send(request{Path: []byte(joined), Argv: pack(argv)})
			_, _ = near.Write(noise)
			_ = near.CloseWrite()
		}()
		var got request
		require.NoError(t, far.receive(&got))
		require.Equal(t, joined, string(got.Path))
		require.Equal(t, argv, got.Argv.unpack())
		require.Empty(t, got.Writable.unpack(), "an empty path would cover every file")
		for far.receive(&got) == nil {
			require.LessOrEqual(t, len(pack(got.Argv.unpack())), len(got.Argv))
		}
	})
}
