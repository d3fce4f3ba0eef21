package picture

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func asPNG(t *testing.T, source image.Image) []byte {
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, source))
	return out.Bytes()
}

func fit(t *testing.T, data []byte) (decoded image.Image, format string) {
	fitted, err := Fit(data)
	require.NoError(t, err)
	decoded, format, err = image.Decode(bytes.NewReader(fitted.Data))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(fitted.Width, fitted.Height), decoded.Bounds().Size())
	assert.LessOrEqual(t, len(fitted.Data), maxBytes)
	return decoded, format
}

func TestOnlyLargeImagesChange(t *testing.T) {
	small := asPNG(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	fitted, err := Fit(small)
	require.NoError(t, err)
	assert.Equal(t, Picture{small, 30, 20}, fitted)

	wide, _ := fit(t, asPNG(t, image.NewGray(image.Rect(0, 0, 8000, 40))))
	assert.Equal(t, image.Pt(2000, 10), wide.Bounds().Size())

	noise := image.NewNRGBA(image.Rect(0, 0, 900, 900))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	_, format := fit(t, asPNG(t, noise))
	assert.Equal(t, "jpeg", format)
}

func TestWhereAPhotoWasTakenIsLeftOut(t *testing.T) {
	var photo bytes.Buffer
	require.NoError(t, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 32, 16)), nil))
	fitted, err := Fit(slices.Concat(photo.Bytes()[:2], []byte("\xff\xe1\x00\x0dExif\x00\x00PLACE"), photo.Bytes()[2:]))
	require.NoError(t, err)
	assert.NotContains(t, string(fitted.Data), "PLACE")
}

func TestGIFAndWebPBecomePNG(t *testing.T) {
	var animation bytes.Buffer
	require.NoError(t, gif.Encode(&animation, image.NewGray(image.Rect(0, 0, 3, 2)), nil))
	webp, err := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	require.NoError(t, err)
	for _, data := range [][]byte{animation.Bytes(), webp} {
		_, format := fit(t, data)
		assert.Equal(t, "png", format)
	}
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(stored, image.Rect(0, 0, 8, 8), image.White, image.Point{}, draw.Src)
	var photo bytes.Buffer
	require.NoError(t, jpeg.Encode(&photo, stored, nil))
	// Each orientation moves the corner that is stored at the top left.
	corners := map[byte]image.Point{1: {0, 0}, 2: {31, 0}, 3: {31, 15}, 4: {0, 15}, 5: {0, 0}, 6: {15, 0}, 7: {15, 31}, 8: {0, 31}}
	for value, corner := range corners {
		exif := []byte("\xff\xe1\x00\x1eExif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00")
		seen, _ := fit(t, slices.Concat(photo.Bytes()[:2], exif, []byte{value, 0, 0}, photo.Bytes()[2:]))
		assert.Equal(t, value >= 5, seen.Bounds().Dx() == 16, value)
		assert.Greater(t, color.GrayModel.Convert(seen.At(corner.X, corner.Y)).(color.Gray).Y, uint8(200), value)
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	whole := asPNG(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	for why, data := range map[string][]byte{
		"not a PNG":          []byte("<svg/>"),
		"cannot be decoded":  whole[:len(whole)-20],
		"65535x65535 pixels": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
		"32 MiB":             make([]byte, MaxFileBytes+1),
	} {
		_, err := Fit(data)
		assert.ErrorContains(t, err, why)
	}
}
