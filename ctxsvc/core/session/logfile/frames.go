package logfile

import (
	"bytes"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

const frameMagic = "\x28\xb5\x2f\xfd"

// decompress returns the content of the frames before the first bad one, and
// what can be read of a last one that is unfinished.
func decompress(data []byte, limit int) (plain []byte, err error) {
	// NewReader fails only on bad options.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limit)))
	defer decoder.Close()
	// The size is measured first, so that refusing too much takes little memory.
	if limit < math.MaxInt && decoder.Reset(bytes.NewReader(data)) == nil {
		if size, _ := io.CopyN(io.Discard, decoder, int64(limit)+1); size > int64(limit) {
			return nil, zstd.ErrDecoderSizeExceeded
		}
	}
	for len(data) > 0 {
		size := frameSize(data)
		if size == 0 {
			break
		}
		frame, err := decoder.DecodeAll(data[:size], nil)
		if err != nil {
			return plain, err
		} else if len(plain)+len(frame) > limit {
			return plain, zstd.ErrDecoderSizeExceeded
		}
		plain, data = append(plain, frame...), data[size:]
	}
	if len(data) == 0 {
		return plain, nil
	}
	if holdsFrame(data[1:]) { // A damaged length also looks unfinished, but then whole frames follow.
		return plain, io.ErrUnexpectedEOF
	}
	data = bytes.TrimRight(data, "\x00") // A power cut can leave zeros where the data was to go.
	if !bytes.HasPrefix([]byte(frameMagic), data[:min(len(data), len(frameMagic))]) {
		return plain, zstd.ErrMagicMismatch
	}
	if decoder.Reset(bytes.NewReader(data)) == nil {
		// The read ends in an error, since the frame is unfinished.
		tail, _ := io.ReadAll(io.LimitReader(decoder, int64(limit-len(plain))))
		plain = append(plain, tail...)
	}
	return plain, errUnfinished
}

func holdsFrame(data []byte) bool {
	for {
		at := bytes.Index(data, []byte(frameMagic))
		if at < 0 {
			return false
		}
		if frameSize(data[at:]) > 0 {
			return true
		}
		data = data[at+1:]
	}
}

// frameSize returns the length of the whole frame that data starts with, or 0.
// The library does not tell where frames end; the layout is in RFC 8878, 3.1.1.
func frameSize(data []byte) int {
	var header zstd.Header
	if header.Decode(data) != nil || header.Skippable {
		return 0
	}
	size := header.HeaderSize
	for last := false; !last; {
		if size+3 > len(data) {
			return 0
		}
		block := int(data[size]) | int(data[size+1])<<8 | int(data[size+2])<<16
		length := block >> 3
		if repeated := block>>1&3 == 1; repeated {
			length = 1
		}
		size, last = size+3+length, block&1 == 1
	}
	if header.HasCheckSum {
		size += 4
	}
	if size > len(data) {
		return 0
	}
	return size
}
