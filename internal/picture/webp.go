package picture

import (
	"image"
	"math"
)

func isAnimated(data []byte, format string) bool {
	for p := range partsOf(data, format) {
		if p.name == "ANIM" {
			return true
		}
	}
	return false
}

// widenRange corrects the colours of a lossy WebP image. It has the limited range of video,
// and Go takes all YCbCr for the full range of JPEG.
func widenRange(decoded image.Image) {
	switch planes := decoded.(type) {
	case *image.NYCbCrA:
		widenRange(&planes.YCbCr)
	case *image.YCbCr:
		stretch(planes.Y, 16, 235)
		stretch(planes.Cb, 16, 240)
		stretch(planes.Cr, 16, 240)
	}
}

func stretch(plane []byte, low, high float64) {
	var stretched [256]byte
	for value := range stretched {
		share := (float64(value) - low) / (high - low)
		stretched[value] = byte(math.Round(255 * min(max(share, 0), 1)))
	}
	for i, value := range plane {
		plane[i] = stretched[value]
	}
}
