package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation is the EXIF tag of that name, from 1 to 8. Cameras set it instead of turning the pixels.
type orientation uint16

const upright orientation = 1

func orientationOf(data []byte, format string) orientation {
	for p := range partsOf(data, format) {
		tiff, isLabelled := bytes.CutPrefix(p.content, []byte("Exif\x00\x00"))
		if p.name == "eXIf" || p.name == "EXIF" || p.name == app1 && isLabelled {
			return orientationIn(tiff)
		}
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

func (o orientation) transposes() bool { return o >= 5 }

// turn returns the size that an image is meant to be seen at.
func (o orientation) turn(stored image.Point) image.Point {
	if o.transposes() {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// undo returns the image as it is meant to be seen.
func (o orientation) undo(stored *image.RGBA) *image.RGBA {
	if o == upright {
		return stored
	}
	flipsX, flipsY := o == 2 || o == 3 || o >= 7, o == 3 || o == 4 || o == 6 || o == 7
	width, height := stored.Rect.Dx(), stored.Rect.Dy()
	seen := image.NewRGBA(image.Rectangle{Max: o.turn(stored.Rect.Size())})
	for y := range height {
		for x := range width {
			to := image.Pt(x, y)
			if flipsX {
				to.X = width - 1 - x
			}
			if flipsY {
				to.Y = height - 1 - y
			}
			if o.transposes() {
				to.X, to.Y = to.Y, to.X
			}
			seen.SetRGBA(to.X, to.Y, stored.RGBAAt(x, y))
		}
	}
	return seen
}
