package script

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type sink struct {
	bytes.Buffer
	io.Closer
}

func encodeFrames(t testing.TB, frames ...frame) []byte {
	out := new(sink)
	for _, f := range frames {
		require.NoError(t, link{out: out}.write(f))
	}
	return out.Bytes()
}

// FuzzFrames checks that whatever reads as frames is written back as it was.
func FuzzFrames(f *testing.F) {
	f.Add(encodeFrames(f, frame{kindCall, 7, "agent", []byte(`{}`)}, outcomeFrame(kindEnd, spent, nil, errAborted()), frame{kind: kindReady}))
	f.Add([]byte("PASS\nok\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := link{in: bufio.NewReader(bytes.NewReader(data))}
		var frames []frame
		for next, err := in.read(); err == nil; next, err = in.read() {
			frames = append(frames, next)
		}
		assert.True(t, bytes.HasPrefix(data, encodeFrames(t, frames...)))
	})
}

func TestAFrameCostsNoMoreThanWhatArrives(t *testing.T) {
	claim := append([]byte{kindLog}, bytes.Repeat([]byte{0xff}, 12)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := link{in: bufio.NewReader(bytes.NewReader(claim))}.read()
	runtime.ReadMemStats(&after)
	require.Error(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20))

	large := frame{kindCall, 1, "name", bytes.Repeat([]byte("abc"), 2<<20)}
	got, err := link{in: bufio.NewReader(bytes.NewReader(encodeFrames(t, large)))}.read()
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(large, got))
}
