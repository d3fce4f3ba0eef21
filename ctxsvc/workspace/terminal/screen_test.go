package terminal

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// No output may crash a screen, hold it up, or make it keep more than it should.
func FuzzScreen(f *testing.F) {
	f.Add([]byte("a\r\n中\x1b[2;3r\x1b[9S\x1b[6n"), []byte("\x1b[?1049hb\x1b[3b\x1b[?1049l\x1b[3J\x1bc"))
	f.Add([]byte("a\x1b[2000000000b"), []byte("\x1b[2000000000I\x1b[2000000000Z\x1b[2000000000S\x1b[2000000000@"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := newScreen(config{Rows: 4, Columns: 20, ScrollbackLines: 5, ScrollbackBytes: 60}, io.Discard)
		defer s.close()
		began := time.Now()
		s.write(first[:min(len(first), maxChunk)])
		s.settled()
		s.write(second[:min(len(second), maxChunk)])
		s.showsPrompt()
		news, _ := s.news()
		all, _ := s.lines()
		require.LessOrEqual(t, len(news), len(all))
		require.LessOrEqual(t, len(all), 4+5)
		require.Less(t, time.Since(began), 5*time.Second)
	})
}
