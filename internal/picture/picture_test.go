package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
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
	assert.Equal(t, fitted.Width > fitted.Height, fitted.Original.X > fitted.Original.Y)
	assert.LessOrEqual(t, len(fitted.Data), maxBytes)
	return decoded, format
}

func TestOnlyLargeImagesChange(t *testing.T) {
	small := asPNG(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	fitted, err := Fit(small)
	require.NoError(t, err)
	assert.Equal(t, Picture{small, 30, 20, image.Pt(30, 20)}, fitted)
	assert.Empty(t, fitted.Scaling())

	wide, _ := fit(t, asPNG(t, image.NewGray(image.Rect(0, 0, 8000, 40))))
	assert.Equal(t, image.Pt(2000, 10), wide.Bounds().Size())

	noise := image.NewNRGBA(image.Rect(0, 0, 900, 900))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	_, format := fit(t, asPNG(t, noise))
	assert.Equal(t, "jpeg", format)
}

func TestAVeryTallImageIsScaledAndSaysSo(t *testing.T) {
	fitted, err := Fit(asPNG(t, image.NewGray(image.Rect(0, 0, 120, 30000))))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(8, 2000), image.Pt(fitted.Width, fitted.Height))
	assert.Regexp(t, "from 120x30000 pixels.* into parts", fitted.Scaling())
}

// withChunk adds a chunk after the header of a PNG file.
func withChunk(file []byte, name, content string) []byte {
	const headerEnd = 33
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), name+content...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	return slices.Concat(file[:headerEnd], chunk, file[headerEnd:])
}

func TestWhereAPhotoWasTakenIsLeftOut(t *testing.T) {
	pixels := image.NewGray(image.Rect(0, 0, 32, 16))
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels.Pix)
	var encoded bytes.Buffer
	require.NoError(t, jpeg.Encode(&encoded, pixels, nil))
	photo, drawing := encoded.Bytes(), asPNG(t, pixels)
	insert := func(at int, segment string) []byte { return slices.Concat(photo[:at], []byte(segment), photo[at:]) }
	for name, test := range map[string]struct{ given, want []byte }{
		"EXIF":           {insert(2, "\xff\xe1\x00\x0dExif\x00\x00PLACE"), photo},
		"IPTC":           {insert(2, "\xff\xed\x00\x07PLACE"), photo},
		"a late comment": {insert(len(photo)-2, "\xff\xfe\x00\x07PLACE"), photo},
		"a video":        {insert(len(photo), "PLACE"), photo},
		"a raw profile":  {withChunk(drawing, "zTXt", "Raw profile type exif\x00\x00PLACE"), drawing},
		"compressed XMP": {withChunk(drawing, "iTXt", "XML:com.adobe.xmp\x00\x01\x00\x00\x00PLACE"), drawing},
		"a trailer":      {slices.Concat(drawing, []byte("PLACE")), drawing},
	} {
		fitted, err := Fit(test.given)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, fitted.Data, name)
	}
}

func fromBase64(t *testing.T, text string) []byte {
	data, err := base64.StdEncoding.DecodeString(text)
	require.NoError(t, err)
	return data
}

func TestGIFAndWebPBecomePNG(t *testing.T) {
	var animation bytes.Buffer
	require.NoError(t, gif.Encode(&animation, image.NewGray(image.Rect(0, 0, 3, 2)), nil))
	webp := fromBase64(t, "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	for _, data := range [][]byte{animation.Bytes(), webp} {
		_, format := fit(t, data)
		assert.Equal(t, "png", format)
	}

	// This is lossy, white, two pixels wide and to be turned.
	seen, _ := fit(t, fromBase64(t, "UklGRloAAABXRUJQVlA4WAoAAAAIAAAAAQAAAAAAVlA4IBoAAAAwAQCdASoCAAEAAAAAJaQA"+
		"A3AA/v/e3PAAAEVYSUYaAAAATU0AKgAAAAgAAQESAAMAAAABAAYAAAAAAAA="))
	assert.Equal(t, color.RGBA{255, 255, 255, 255}, seen.At(0, 0))
	assert.Equal(t, image.Pt(1, 2), seen.Bounds().Size())
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(stored, image.Rect(0, 0, 8, 8), image.White, image.Point{}, draw.Src)
	var photo bytes.Buffer
	require.NoError(t, jpeg.Encode(&photo, stored, nil))
	// Each orientation moves the corner that is stored at the top left.
	corners := map[byte]image.Point{1: {0, 0}, 2: {31, 0}, 3: {31, 15}, 4: {0, 15}, 5: {0, 0}, 6: {15, 0}, 7: {15, 31}, 8: {0, 31}}
	for value, corner := range corners {
		exif := "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string([]byte{value, 0, 0})
		for _, file := range [][]byte{
			slices.Concat(photo.Bytes()[:2], []byte("\xff\xe1\x00\x1eExif\x00\x00"+exif), photo.Bytes()[2:]),
			withChunk(asPNG(t, stored), "eXIf", exif),
		} {
			seen, _ := fit(t, file)
			assert.Equal(t, value >= 5, seen.Bounds().Dx() == 16, value)
			assert.Greater(t, color.GrayModel.Convert(seen.At(corner.X, corner.Y)).(color.Gray).Y, uint8(200), value)
		}
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	whole := asPNG(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	for why, data := range map[string][]byte{
		"not a PNG":          []byte("<svg/>"),
		"cannot be decoded":  whole[:len(whole)-20],
		"65535x65535 pixels": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
		"animated WebP":      []byte("RIFF\x1e\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x02" + strings.Repeat("\x00", 9) + "ANIM\x00\x00\x00\x00"),
		"32 MiB":             make([]byte, MaxFileBytes+1),
	} {
		_, err := Fit(data)
		assert.ErrorContains(t, err, why)
	}
}
