package picture

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWhatFitsCanBeDecoded(f *testing.F) {
	var drawing, photo bytes.Buffer
	pixels := image.NewGray(image.Rect(0, 0, 3, 2))
	require.NoError(f, png.Encode(&drawing, pixels))
	require.NoError(f, jpeg.Encode(&photo, pixels, nil))
	f.Add(withChunk(drawing.Bytes(), "eXIf", "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06"))
	f.Add(photo.Bytes())
	f.Add([]byte("RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if fitted, err := Fit(data); err == nil {
			seen, _, err := image.Decode(bytes.NewReader(fitted.Data))
			require.NoError(t, err)
			require.Equal(t, image.Pt(fitted.Width, fitted.Height), seen.Bounds().Size())
		}
	})
}
