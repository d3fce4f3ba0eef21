package terminal

import (
	"io"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
	"github.com/charmbracelet/x/vt"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// feed passes valid UTF-8 to an emulator, around the faults that the emulator has with text beyond ASCII.
type feed struct {
	emulator *vt.Emulator
	parser   *ansi.Parser // It follows the emulator's own, whose state is private.
}

// newFeed replaces invalid bytes first, since the emulator takes whatever follows one for the rest of a character.
func newFeed(emulator *vt.Emulator) io.Writer {
	return transform.NewWriter(feed{emulator, ansi.NewParser()}, unicode.UTF8.NewDecoder())
}

func (f feed) Write(output []byte) (int, error) {
	drawn := 0
	for at := 0; at < len(output); {
		size := 1
		switch state := f.parser.State(); {
		case output[at] >= utf8.RuneSelf && isInString(state):
			// The byte 0x9C would end the string even within a character. Nobody is shown a title or a link.
			f.draw(output[drawn:at])
			drawn = at + size
		case output[at] >= utf8.RuneSelf && state == parser.GroundState:
			cluster, width := ansi.FirstGraphemeCluster(output[at:], ansi.GraphemeWidth)
			if size = len(cluster); width > 1 {
				f.draw(output[drawn:at])
				f.drawWide(cluster)
				drawn = at + size
			}
		default:
			f.parser.Advance(output[at])
		}
		at += size
	}
	f.draw(output[drawn:])
	return len(output), nil
}

func isInString(state parser.State) bool {
	switch state {
	case parser.OscStringState, parser.DcsStringState, parser.SosStringState, parser.PmStringState, parser.ApcStringState:
		return true
	}
	return false
}

func (f feed) draw(output []byte) {
	_, _ = f.emulator.Write(output) // It fails only once it is closed.
}

// drawWide makes up for the emulator's wrapping a line only after something has begun in the last column.
func (f feed) drawWide(cluster []byte) {
	last, began := f.emulator.Width()-1, f.emulator.CursorPosition()
	f.draw(cluster)
	switch {
	case began.X == last && f.emulator.CursorPosition().X == last:
		f.draw(cluster) // It did not fit and was dropped, but now the line wraps.
	case began.X == last-1:
		// The next character would overwrite its right half. A space there makes the line wrap instead.
		cell := f.emulator.CellAt(began.X, began.Y).Clone()
		f.draw([]byte{' '})
		f.emulator.SetCell(began.X, began.Y, cell)
	}
}
