package writelog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Entries come out whole and once, wherever a reader catches the writer.
func FuzzEntries(f *testing.F) {
	f.Add("/a/caf\xe9\n", int64(256), uint8(3))
	f.Add("/文件", int64(1799081008329), uint8(19))
	f.Fuzz(func(t *testing.T, path string, time int64, cut uint8) {
		log, err := New()
		require.NoError(t, err)
		defer log.Close()
		want := []Entry{{strings.ReplaceAll(path, "\x00", ""), time, 0, Leaves}, {"/b", time, time, Arrives}}
		data := append(want[0].Encode(), want[1].Encode()...)
		var got []Entry
		for _, part := range [][]byte{data[:int(cut)%len(data)], data[int(cut)%len(data):], nil} {
			_, err := log.Write(part)
			require.NoError(t, err)
			got = append(got, log.Take()...)
		}
		require.Equal(t, want, got)
	})
}
