package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/picture"
)

const maxImages = 20

// rendering is what a model is shown of a server's answer.
type rendering struct {
	parts  []string
	images []wire.ImageData
}

// render returns what a model is shown of a result, with what programs get as its value.
func render(result callResult) tools.Output {
	var r rendering
	var given value
	for _, written := range result.Content {
		b, err := jsonx.Decode[block](written)
		if err != nil || b.Type == "" {
			r.note("[malformed content not shown]")
			continue
		}
		given.Content = append(given.Content, written)
		if b.Type != "image" || !result.IsError { // A failed call has only text.
			r.addBlock(b)
		}
	}
	if structured, err := jsonx.DecodeExact(result.Structured); err == nil {
		given.Structured = structured
	} else if len(result.Structured) > 0 { // It has a number that no float can hold.
		given.Structured = result.Structured
	}
	isCopy := func(part string) bool { return repeats(part, given.Structured) }
	if given.Structured != nil && !slices.ContainsFunc(r.parts, isCopy) {
		r.note("%s", jsonx.Must(given.Structured))
	}
	output := r.output()
	output.Value = given
	return output
}

// repeats reports whether a text holds all of the structured content, as the protocol advises.
// That must be an object, so servers wrap any other value under one key, such as "result".
func repeats(text string, structured any) bool {
	forms := []any{structured}
	if wrapper, ok := structured.(object); ok && len(wrapper) == 1 {
		forms = slices.AppendSeq(forms, maps.Values(wrapper))
	}
	decoded, err := jsonx.DecodeExact([]byte(text))
	return slices.ContainsFunc(forms, func(form any) bool {
		return reflect.DeepEqual(form, text) || err == nil && reflect.DeepEqual(form, decoded)
	})
}

func (r *rendering) note(format string, args ...any) {
	r.parts = append(r.parts, fmt.Sprintf(format, args...))
}

func (r *rendering) addBlock(b block) {
	switch b.Type {
	case "text":
		r.parts = append(r.parts, b.Text)
	case "image":
		r.addImage(b.Data)
	case "audio":
		data, _ := decodeBytes(b.Data) // It is not shown either way.
		r.note("[audio not shown: %s, %d bytes]", b.MIMEType, len(data))
	case "resource_link":
		r.note("[resource link: %s at %s]", b.Name, b.URI)
	case "resource":
		r.addResource(b.Resource)
	default:
		r.note("[content of the kind %.40q not shown]", b.Type)
	}
}

func (r *rendering) addImage(encoded string) {
	if len(r.images) == maxImages {
		r.note("[image not shown: a result may have %d]", maxImages)
		return
	}
	data, err := decodeBytes(encoded)
	if err != nil {
		r.note("[image not shown: %v]", err)
		return
	}
	image, err := picture.Fit(data)
	if err != nil {
		r.note("[image not shown: %v]", err)
		return
	}
	r.images = append(r.images, wire.ImageData{Data: image.Data, Width: image.Width, Height: image.Height})
	r.note("[image %d, %dx%d pixels]", len(r.images), image.Width, image.Height)
	if scaling := image.Scaling(); scaling != "" {
		r.note("[%s]", scaling)
	}
}

func (r *rendering) addResource(resource *contents) {
	switch {
	case resource == nil:
	case resource.Blob == "":
		r.note("[resource %s]\n%s", resource.URI, resource.Text)
	case strings.HasPrefix(resource.MIMEType, "image/"):
		r.note("[resource %s]", resource.URI)
		r.addImage(resource.Blob)
	default:
		r.addBlob(resource)
	}
}

func (r *rendering) addBlob(resource *contents) {
	switch data, err := decodeBytes(resource.Blob); {
	case err != nil:
		r.note("[resource not shown: %s, %v]", resource.URI, err)
	case strings.HasPrefix(resource.MIMEType, "text/"):
		r.note("[resource %s]\n%s", resource.URI, strings.ToValidUTF8(string(data), "\uFFFD"))
	default:
		r.note("[resource not shown: %s, %d bytes]", resource.URI, len(data))
	}
}

func (r *rendering) output() tools.Output {
	return tools.Output{Text: cmp.Or(strings.Join(r.parts, "\n"), "(no output)"), Images: r.images}
}
