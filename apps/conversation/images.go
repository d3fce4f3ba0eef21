package conversation

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/picture"
)

// MaxImages is how many images one message may have.
const MaxImages = 20

// Image is an image that any provider accepts, ready to go with a message.
type Image = picture.Picture

// ReadImage checks and scales an image that a person has given. The name is for errors.
func ReadImage(name string, from io.Reader) (Image, error) {
	image, err := picture.Read(from)
	if err != nil {
		return Image{}, session.InvalidImage.Errorf("%s: %w", name, err)
	}
	return image, nil
}

// OpenImages is [ReadImage] for files that a person has named. They are on the person's own
// machine, wherever the agent works.
func OpenImages(paths ...string) ([]Image, error) {
	if err := CheckImageCount(len(paths)); err != nil {
		return nil, err
	}
	images := make([]Image, len(paths))
	for i, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, session.InvalidImage.Errorf("%w", err)
		}
		images[i], err = ReadImage(path, file)
		_ = file.Close() // It was only read.
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

// AppendImage is [ReadImage] for one more image of a message, which a client has sent in Base64.
func AppendImage(images []Image, name, encoded string) ([]Image, error) {
	if err := CheckImageCount(len(images) + 1); err != nil {
		return nil, err
	}
	image, err := ReadImage(name, base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	return append(images, image), err
}

// CheckImageCount refuses more than [MaxImages], so that a front end need not decode them first.
func CheckImageCount(count int) error {
	if count > MaxImages {
		return session.InvalidImage.Errorf("a message may have at most %d images", MaxImages)
	}
	return nil
}

// Attach stores an image in the session, and returns its block for [Conversation.Queue].
func (conv *Conversation) Attach(image Image) (llm.Block, error) {
	// Nearly every photo is scaled a little, which is not worth a warning.
	if max(image.Original.X, image.Original.Y) > 3*max(image.Width, image.Height) {
		const warning = "an image is sent at %dx%d pixels. %s"
		conv.agent.Context().Logger().Warn(fmt.Sprintf(warning, image.Width, image.Height, image.Scaling()))
	}
	return conv.agent.Session().AddImage(wire.ImageData{Data: image.Data, Width: image.Width, Height: image.Height})
}

// SeesImages reports whether the chosen model does. One that does not is sent a note in their place.
func (conv *Conversation) SeesImages() bool {
	models, ok := llm.Key.Get(conv.agent.Context())
	if !ok {
		return false
	}
	route, err := models.Resolve(conv.agent.Selection())
	return err == nil && route.SeesImages
}

// content returns the blocks of a line and its images. The line may then be empty.
func (conv *Conversation) content(line string, images []Image) (blocks []llm.Block, err error) {
	if line != "" || len(images) == 0 {
		blocks = append(blocks, llm.Block{Type: llm.Text, Text: line})
	}
	for _, image := range images {
		block, err := conv.Attach(image)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	if len(images) > 0 && !conv.SeesImages() {
		const warning = "%s is not known to see images, so it gets a note in their place (see inputModalities)"
		conv.agent.Context().Logger().Warn(fmt.Sprintf(warning, conv.agent.Selection().Model))
	}
	return blocks, nil
}

// checkImages refuses images that would be lost, as those of a command would.
func (conv *Conversation) checkImages(in Input) error {
	registry, ok := commands.Key.Get(conv.agent.Context())
	if name, _, isCommand := commands.Parse(in.Text); ok && isCommand && !in.Literal && len(in.Images) > 0 {
		isNamed := func(command commands.Command) bool { return command.Name == name }
		if slices.ContainsFunc(registry.List(conv.agent), isNamed) {
			return session.InvalidImage.Errorf("/%s takes no images: send them in a message", name)
		}
	}
	return CheckImageCount(len(in.Images))
}
