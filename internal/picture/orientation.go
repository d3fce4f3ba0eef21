package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation is the EXIF tag of that name, from 1 to 8. Cameras set it instead of turning the pixels.
type orientation uint16

const upright orientation = 1

// orientationOf looks through the segments that precede a JPEG's pixels.
func orientationOf(jpeg []byte) orientation {
	const app1, startOfScan = 0xe1, 0xda
	for rest := jpeg[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if tiff, isExif := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); isExif && rest[1] == app1 {
			return orientationIn(tiff)
		}
		rest = rest[end:]
	}
	return upright
}

// orientationIn reads the first directory of a TIFF structure.
func orientationIn(tiff []byte) orientation {
	const headerBytes, entryBytes, tag = 8, 12, 0x0112
	if len(tiff) < headerBytes {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return upright
	}
	entries := tiff[start+2:]
	for left := order.Uint16(tiff[start:]); left > 0 && len(entries) >= entryBytes; left-- {
		if value := orientation(order.Uint16(entries[8:])); order.Uint16(entries) == tag && 1 <= value && value <= 8 {
			return value
		}
		entries = entries[entryBytes:]
	}
	return upright
}

// undo returns the image as it is meant to be seen.
func (o orientation) undo(stored *image.RGBA) *image.RGBA {
	if o == upright {
		return stored
	}
	flipsX, flipsY, transposes := o == 2 || o == 3 || o >= 7, o == 3 || o == 4 || o == 6 || o == 7, o >= 5
	width, height := stored.Rect.Dx(), stored.Rect.Dy()
	bounds := stored.Rect
	if transposes {
		bounds = image.Rect(0, 0, height, width)
	}
	seen := image.NewRGBA(bounds)
	for y := range height {
		for x := range width {
			to := image.Pt(x, y)
			if flipsX {
				to.X = width - 1 - x
			}
			if flipsY {
				to.Y = height - 1 - y
			}
			if transposes {
				to.X, to.Y = to.Y, to.X
			}
			seen.SetRGBA(to.X, to.Y, stored.RGBAAt(x, y))
		}
	}
	return seen
}
