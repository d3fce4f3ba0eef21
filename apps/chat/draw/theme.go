package draw

import (
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Theme has colours to use in place of the terminal's own. The nil Theme changes nothing.
type Theme map[Style]Style

// NewTheme returns the theme of a palette, which may be nil.
func NewTheme(p *wire.Palette) Theme {
	if p == nil {
		return nil
	}
	style := func(colour string) Style {
		rgb, _ := slots.RGB(colour) // The service has checked it.
		return Style(fmt.Sprintf("38;2;%d;%d;%d", rgb[0], rgb[1], rgb[2]))
	}
	return Theme{
		Cyan: style(p.Accent), Green: style(p.Good), Red: style(p.Bad),
		Yellow: style(p.Warn), Magenta: style(p.Warn), Faint: style(p.Muted),
	}
}

// Apply recolours what this package has painted, whose only escape sequences are its styles.
func (t Theme) Apply(painted string) string {
	if t == nil {
		return painted
	}
	const start = "\x1b["
	pieces := strings.Split(painted, start)
	for i := 1; i < len(pieces); i++ {
		style, rest, ok := strings.Cut(pieces[i], "m")
		if !ok {
			continue
		}
		parameters := strings.Split(style, ";")
		for j, parameter := range parameters {
			if colour, themed := t[Style(parameter)]; themed {
				parameters[j] = string(colour)
			}
		}
		pieces[i] = strings.Join(parameters, ";") + "m" + rest
	}
	return strings.Join(pieces, start)
}
