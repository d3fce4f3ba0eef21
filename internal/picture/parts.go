package picture

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// part is a chunk of a PNG or WebP file, or a segment of a JPEG file.
type part struct {
	name    string
	content []byte
	whole   []byte // whole is the content with what frames it.
}

// The markers of JPEG segments.
const (
	startOfScan, endOfImage = "\xda", "\xd9"
	app0, app1, app14       = "\xe0", "\xe1", "\xee"
)

// partsOf lists the parts of a file whose header has been decoded. It stops at any damage.
func partsOf(data []byte, format string) iter.Seq[part] {
	return func(yield func(part) bool) {
		switch format {
		case "png":
			pngChunks(data, yield)
		case "webp":
			webpChunks(data, yield)
		case "jpeg":
			jpegSegments(data, yield)
		}
	}
}

// bare returns a PNG or JPEG file with only what is needed to draw it. Any other part, and
// whatever follows the image, may say where it was taken.
func bare(data []byte, format string) []byte {
	signature := map[string]string{"png": "\x89PNG\r\n\x1a\n", "jpeg": "\xff\xd8"}[format]
	if signature == "" {
		return data
	}
	kept := append(make([]byte, 0, len(data)), signature...)
	for p := range partsOf(data, format) {
		if p.isNeeded() {
			kept = append(kept, p.whole...)
		}
	}
	return kept
}

func (p part) isNeeded() bool {
	const baseline, extended, progressive = "\xc0", "\xc1", "\xc2"
	const huffman, quantization, restartInterval = "\xc4", "\xdb", "\xdd"
	switch p.name {
	case "IHDR", "PLTE", "tRNS", "IDAT", "IEND":
		return true
	case baseline, extended, progressive, huffman, quantization, restartInterval, startOfScan, endOfImage:
		return true
	case app0: // This and the next say how colours are stored.
		return bytes.HasPrefix(p.content, []byte("JFIF\x00"))
	case app14:
		return bytes.HasPrefix(p.content, []byte("Adobe"))
	}
	return false
}

func pngChunks(data []byte, yield func(part) bool) {
	const signatureBytes, frameBytes = 8, 12
	for rest := data[signatureBytes:]; len(rest) >= frameBytes; {
		end := frameBytes + int64(binary.BigEndian.Uint32(rest))
		if end > int64(len(rest)) {
			return
		}
		chunk := part{string(rest[4:8]), rest[8 : end-4], rest[:end]}
		if !yield(chunk) || chunk.name == "IEND" {
			return
		}
		rest = rest[end:]
	}
}

func webpChunks(data []byte, yield func(part) bool) {
	const signatureBytes, frameBytes = 12, 8
	for rest := data[signatureBytes:]; len(rest) >= frameBytes; {
		end := frameBytes + int64(binary.LittleEndian.Uint32(rest[4:]))
		if end > int64(len(rest)) || !yield(part{string(rest[:4]), rest[frameBytes:end], rest[:end]}) {
			return
		}
		rest = rest[min(end+end%2, int64(len(rest))):] // A chunk is padded to an even size.
	}
}

func jpegSegments(data []byte, yield func(part) bool) {
	for rest := data[2:]; ; {
		rest = rest[nextMarker(rest):]
		if bytes.HasPrefix(rest, []byte("\xff"+endOfImage)) {
			yield(part{endOfImage, nil, rest[:2]})
			return
		} else if len(rest) < 4 {
			return
		}
		name, end := string(rest[1:2]), 2+int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			return
		}
		if name == startOfScan { // Its length leaves out the pixels.
			end += nextMarker(rest[end:])
		}
		if !yield(part{name, rest[4:end], rest[:end]}) {
			return
		}
		rest = rest[end:]
	}
}

// nextMarker returns where the next segment begins, or else the length of data.
func nextMarker(data []byte) int {
	for i := range len(data) - 1 {
		code := data[i+1]
		isInPixels := code == 0 || 0xd0 <= code && code <= 0xd7
		if data[i] == 0xff && code != 0xff && !isInPixels {
			return i
		}
	}
	return len(data)
}
