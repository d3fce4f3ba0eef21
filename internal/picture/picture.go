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
	Original      image.Point // Original is the upright size before any scaling.
}

// Scaling tells the reader of a picture what it has lost, if anything.
func (p Picture) Scaling() string {
	if p.Original == image.Pt(p.Width, p.Height) {
		return ""
	}
	const note = "It was scaled down from %dx%d pixels. If text or detail is too small to read, " +
		"cut the original into parts of at most %d pixels on a side."
	return fmt.Sprintf(note, p.Original.X, p.Original.Y, maxSide)
}

// Read is [Fit] for a file.
func Read(file io.Reader) (Picture, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return Picture{}, err
	}
	return Fit(data)
}

// Fit returns an image upright, within the limits and without metadata. One that fits already is
// not encoded again. GIF and WebP are converted, since some providers refuse them.
func Fit(data []byte) (Picture, error) {
	header, format, err := check(data)
	if err != nil {
		return Picture{}, err
	}
	facing := orientationOf(data, format)
	data = bare(data, format)
	// A damaged image would make the provider refuse every later request, so all are decoded.
	source, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return Picture{}, fmt.Errorf("the image cannot be decoded: %w", err)
	}
	if format == "webp" {
		widenRange(source)
	}
	original := facing.turn(image.Pt(header.Width, header.Height))
	side := max(header.Width, header.Height)
	if (format == "png" || format == "jpeg") && facing == upright && side <= maxSide && len(data) <= maxBytes {
		return Picture{data, header.Width, header.Height, original}, nil
	}
	for side = min(side, maxSide); ; side = side * 3 / 4 {
		small := facing.undo(shrink(source, side))
		encoded, err := encode(small, format == "jpeg")
		if err != nil || len(encoded) <= maxBytes {
			return Picture{encoded, small.Rect.Dx(), small.Rect.Dy(), original}, err
		}
	}
}

// check refuses what it can before the pixels are decoded.
func check(data []byte) (header image.Config, format string, err error) {
	if len(data) > MaxFileBytes {
		return header, "", fmt.Errorf("the image is over the limit of %d MiB", MaxFileBytes>>20)
	}
	header, format, err = image.DecodeConfig(bytes.NewReader(data))
	switch {
	case errors.Is(err, image.ErrFormat):
		err = errors.New("it is not a PNG, JPEG, GIF or WebP image")
	case err != nil:
		err = fmt.Errorf("the image cannot be decoded: %w", err)
	case header.Width < 1 || header.Height < 1 || header.Width > maxPixels/header.Height:
		const problem = "the image has %dx%d pixels, and the limit is %d megapixels"
		err = fmt.Errorf(problem, header.Width, header.Height, maxPixels>>20)
	case isAnimated(data, format):
		err = errors.New("it is an animated WebP image: save one frame of it as PNG")
	}
	return header, format, err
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
func encode(source *image.RGBA, isPhoto bool) ([]byte, error) {
	var out bytes.Buffer
	bounds := source.Bounds()
	if !isPhoto {
		if err := png.Encode(&out, source); err != nil || out.Len() <= maxBytes {
			return out.Bytes(), err
		}
		out.Reset()
	}
	opaque := image.NewRGBA(bounds)
	draw.Draw(opaque, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, bounds, source, image.Point{}, draw.Over)
	err := jpeg.Encode(&out, opaque, &jpeg.Options{Quality: 85})
	return out.Bytes(), err
}
