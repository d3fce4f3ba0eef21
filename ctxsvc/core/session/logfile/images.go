package logfile

import (
	"errors"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const imageLineType = "image"

// imageLine holds the bytes of one image in an export. These lines follow the events,
// so a reader that does not know them still gets the whole conversation.
type imageLine struct {
	Type   string `json:"type"`
	SHA256 string `json:"sha256"`
	Data   []byte `json:"data"`
}

// Export is [Encode] followed by a line for each image that the events name.
func Export(w io.Writer, store session.Store, header session.Header, events []session.Event) error {
	if err := Encode(w, header, events); err != nil {
		return err
	}
	return session.EachImage(events, session.ImagesOf(store, header.ID), func(data []byte) error {
		line := jsonx.Must(imageLine{imageLineType, session.ImageHash(data), data})
		_, err := w.Write(append(line, '\n'))
		return err
	})
}

func (l *eventList) addImage(line []byte) error {
	image, err := jsonx.Decode[imageLine](line)
	if err != nil {
		return err
	}
	if session.ImageHash(image.Data) != image.SHA256 {
		return errors.New("the image does not have its hash")
	}
	l.images = append(l.images, image.Data)
	return nil
}
