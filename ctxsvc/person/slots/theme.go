package slots

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// These are WCAG's least contrasts for text and for the parts of an interface. They
// keep a theme from hiding what an approval says.
const (
	textContrast  = 4.5
	otherContrast = 3
)

// AddTheme offers a theme as an effect of c. It shows only once the user has chosen it.
func (s *Service) AddTheme(c *cordis.Context, theme wire.Theme) error {
	if theme.Light == nil && theme.Dark == nil {
		return Invalid.Errorf("the theme %.80q has neither light nor dark colours", theme.Name)
	}
	for _, mode := range []struct {
		name    string
		palette *wire.Palette
	}{{"light", theme.Light}, {"dark", theme.Dark}} {
		if mode.palette == nil {
			continue
		}
		if err := checkPalette(*mode.palette); err != nil {
			return Invalid.Errorf("the theme %.80q: %s.%w", theme.Name, mode.name, err)
		}
	}
	return s.add(c, &s.themes, "theme", theme.Name, &entry{Slot: Slot{Title: theme.Title}, theme: theme})
}

// ChooseTheme saves the id of a theme in the user's settings. With "", dsh has its own colours.
func (s *Service) ChooseTheme(id string) error {
	if _, err := find(&s.themes, id); err != nil && id != "" {
		return err
	}
	file, ok := settings.Key.Get(s.c)
	if !ok {
		return fault.Code("THEME_NOT_SAVED").Errorf("the theme cannot be saved, since no row provides the settings")
	}
	change := settings.Change{Path: []string{"theme"}}
	if id != s.row.Theme {
		change.Value = id
	}
	return file.Mutate(namespace, []settings.Change{change}, "")
}

func checkPalette(p wire.Palette) error {
	type colour struct {
		name, value string
		contrast    float64
	}
	colours := []colour{
		{"page", p.Page, 0}, {"surface", p.Surface, 0}, {"text", p.Text, textContrast},
		{"muted", p.Muted, otherContrast}, {"accent", p.Accent, otherContrast},
		{"good", p.Good, otherContrast}, {"warn", p.Warn, otherContrast}, {"bad", p.Bad, otherContrast},
	}
	for _, c := range colours {
		if _, ok := RGB(c.value); !ok {
			return fmt.Errorf("%s must be a colour written as #rrggbb, not %.40q", c.name, c.value)
		}
		for _, background := range colours[:2] {
			if ratio := contrast(c.value, background.value); ratio < c.contrast {
				return fmt.Errorf("%s is hard to read on %s: their contrast is %.2f, and must be at least %v",
					c.name, background.name, ratio, c.contrast)
			}
		}
	}
	return nil
}

// RGB reads a colour of a palette.
func RGB(colour string) (rgb [3]uint8, ok bool) {
	if len(colour) != len("#rrggbb") || colour[0] != '#' {
		return rgb, false
	}
	n, err := strconv.ParseUint(colour[1:], 16, 24)
	return [3]uint8{uint8(n >> 16), uint8(n >> 8), uint8(n)}, err == nil
}

func contrast(a, b string) float64 {
	first, second := luminance(a)+0.05, luminance(b)+0.05
	return max(first, second) / min(first, second)
}

// luminance is WCAG's relative luminance.
func luminance(colour string) (sum float64) {
	rgb, _ := RGB(colour)
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if v := float64(rgb[i]) / 255; v <= 0.04045 {
			sum += weight * v / 12.92
		} else {
			sum += weight * math.Pow((v+0.055)/1.055, 2.4)
		}
	}
	return sum
}
