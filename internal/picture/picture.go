// Package picture makes an image fit what every model provider accepts. A session can
// change provider at any step, so there is one set of limits.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // It registers a decoder.
	"image/jpeg"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // It registers a decoder.
)

const (
	// MaxFileBytes is the size of the largest image that is taken in.
	MaxFileBytes = 32 << 20
	// maxPixels bounds the memory of decoding, since a small file can claim any size.
	maxPixels = 64 << 20

	maxSide  = 2000 // Anthropic takes no more in a request with many images.
	maxBytes = 2 << 20
)

// Picture is a PNG or JPEG image within the limits.
type Picture struct {
	Data          []byte
	Width, Height int
}

// Read is [Fit] for a file.
func Read(file io.Reader) (Picture, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return Picture{}, err
	}
	return Fit(data)
}

// Fit returns an image upright and within the limits. One that is so already keeps its
// bytes, unless they may say where it was taken. GIF and WebP are converted, since some providers refuse them.
func Fit(data []byte) (Picture, error) {
	if len(data) > MaxFileBytes {
		return Picture{}, fmt.Errorf("the image is over the limit of %d MiB", MaxFileBytes>>20)
	}
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return Picture{}, errors.New("it is not a PNG, JPEG, GIF or WebP image")
	} else if err != nil {
		return Picture{}, fmt.Errorf("the image cannot be decoded: %w", err)
	}
	if header.Width < 1 || header.Height < 1 || header.Width > maxPixels/header.Height {
		const problem = "the image has %dx%d pixels, and the limit is %d megapixels"
		return Picture{}, fmt.Errorf(problem, header.Width, header.Height, maxPixels>>20)
	}
	// A damaged image would make the provider refuse every later request, so all are decoded.
	source, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return Picture{}, fmt.Errorf("the image cannot be decoded: %w", err)
	}
	facing := upright
	if format == "jpeg" {
		facing = orientationOf(data)
	}
	side := max(header.Width, header.Height)
	fits := (format == "png" || format == "jpeg") && facing == upright && side <= maxSide && len(data) <= maxBytes
	if fits && !hasCameraData(data, format) {
		return Picture{data, header.Width, header.Height}, nil
	}
	for side = min(side, maxSide); ; side = side * 3 / 4 {
		fitted, err := encode(facing.undo(shrink(source, side)), format == "jpeg")
		if err != nil || len(fitted.Data) <= maxBytes {
			return fitted, err
		}
	}
}

// hasCameraData looks for the names that EXIF and XMP data begin with. A false match costs only an encoding.
func hasCameraData(data []byte, format string) bool {
	exif := map[string]string{"jpeg": "Exif\x00\x00", "png": "eXIf"}[format]
	return bytes.Contains(data, []byte(exif)) || bytes.Contains(data, []byte("<x:xmpmeta"))
}

// shrink returns a copy whose longer side is at most side.
func shrink(source image.Image, side int) *image.RGBA {
	bounds := source.Bounds()
	factor := min(1, float64(side)/float64(max(bounds.Dx(), bounds.Dy())))
	scaled := func(length int) int { return max(1, int(math.Round(float64(length)*factor))) }
	small := image.NewRGBA(image.Rect(0, 0, scaled(bounds.Dx()), scaled(bounds.Dy())))
	draw.BiLinear.Scale(small, small.Bounds(), source, bounds, draw.Src, nil)
	return small
}

// encode prefers PNG, which keeps the text of a screenshot sharp.
func encode(source *image.RGBA, isPhoto bool) (Picture, error) {
	var out bytes.Buffer
	bounds := source.Bounds()
	if !isPhoto {
		if err := png.Encode(&out, source); err != nil || out.Len() <= maxBytes {
			return Picture{out.Bytes(), bounds.Dx(), bounds.Dy()}, err
		}
		out.Reset()
	}
	opaque := image.NewRGBA(bounds)
	draw.Draw(opaque, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, bounds, source, image.Point{}, draw.Over)
	err := jpeg.Encode(&out, opaque, &jpeg.Options{Quality: 85})
	return Picture{out.Bytes(), bounds.Dx(), bounds.Dy()}, err
}
