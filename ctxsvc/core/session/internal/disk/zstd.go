package disk

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Compressor returns a function that appends a checksummed Zstandard frame to
// dst. It is safe for concurrent use and holds no memory until it is called.
func Compressor() func(dst, src []byte) []byte {
	encoder := sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true)) // It fails only on bad options.
		return encoder
	})
	return func(dst, src []byte) []byte { return encoder().EncodeAll(src, dst) }
}
