package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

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

func render(result *sdk.CallToolResult) tools.Output {
	var r rendering
	for _, block := range result.Content {
		switch block := block.(type) {
		case *sdk.TextContent:
			r.parts = append(r.parts, block.Text)
		case *sdk.ImageContent:
			if !result.IsError { // A failed call has only text.
				r.addImage(block.Data)
			}
		case *sdk.AudioContent:
			r.note("[audio not shown: %s, %d bytes]", block.MIMEType, len(block.Data))
		case *sdk.ResourceLink:
			r.note("[resource link: %s at %s]", block.Name, block.URI)
		case *sdk.EmbeddedResource:
			r.addResource(block.Resource)
		default:
			r.note("[content of another kind not shown]")
		}
	}
	isCopy := func(part string) bool { return repeats(part, result.StructuredContent) }
	if result.StructuredContent != nil && !slices.ContainsFunc(r.parts, isCopy) {
		r.note("%s", jsonx.Must(markRounded(result.StructuredContent)))
	}
	return r.output()
}

// markRounded keeps a model from using a 64-bit id that the SDK has rounded, as it decodes each number to a float.
func markRounded(structured any) any {
	switch value := structured.(type) {
	case float64:
		if math.Abs(value) > 1<<53 && math.Abs(value) <= 1<<64 {
			return fmt.Sprintf("[about %g: its last digits were lost]", value)
		}
	case []any:
		marked := make([]any, len(value))
		for i, item := range value {
			marked[i] = markRounded(item)
		}
		return marked
	case object:
		marked := make(object, len(value))
		for key, item := range value {
			marked[key] = markRounded(item)
		}
		return marked
	}
	return structured
}

// repeats reports whether a text holds all of the structured content, as the protocol advises.
// That must be an object, so servers wrap any other value under one key, such as "result".
func repeats(text string, structured any) bool {
	forms := []any{structured}
	if wrapper, ok := structured.(object); ok && len(wrapper) == 1 {
		forms = slices.AppendSeq(forms, maps.Values(wrapper))
	}
	decoded, err := jsonx.Decode[any]([]byte(text))
	return slices.ContainsFunc(forms, func(form any) bool {
		return reflect.DeepEqual(form, text) || err == nil && reflect.DeepEqual(form, decoded)
	})
}

func (r *rendering) note(format string, args ...any) {
	r.parts = append(r.parts, fmt.Sprintf(format, args...))
}

func (r *rendering) addImage(data []byte) {
	if len(r.images) == maxImages {
		r.note("[image not shown: a result may have %d]", maxImages)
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

func (r *rendering) addResource(resource *sdk.ResourceContents) {
	switch {
	case resource == nil:
	case len(resource.Blob) == 0:
		r.note("[resource %s]\n%s", resource.URI, resource.Text)
	case strings.HasPrefix(resource.MIMEType, "text/"):
		r.note("[resource %s]\n%s", resource.URI, strings.ToValidUTF8(string(resource.Blob), "\uFFFD"))
	case strings.HasPrefix(resource.MIMEType, "image/"):
		r.note("[resource %s]", resource.URI)
		r.addImage(resource.Blob)
	default:
		r.note("[resource not shown: %s, %d bytes]", resource.URI, len(resource.Blob))
	}
}

func (r *rendering) output() tools.Output {
	return tools.Output{Text: cmp.Or(strings.Join(r.parts, "\n"), "(no output)"), Images: r.images}
}
