package modeltest

import (
	"bytes"
	"image"
	"image/png"
)

// PNG returns a black image.
func PNG(width, height int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(err)
	}
	return out.Bytes()
}
