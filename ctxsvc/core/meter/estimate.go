package meter

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// framing is what a message or block costs beyond its text.
const framing = 4

type class byte

const (
	space class = iota
	lower
	upper
	digit
	other
)

// Estimate returns about how many tokens text takes. It weighs each character by
// its kind, because Chinese, digits and punctuation take far more than prose.
func Estimate[T ~string | ~[]byte](text T) int {
	hundredths, last := 0, space
	for i := range len(text) {
		kind, cost := weigh(text[i], last)
		hundredths, last = hundredths+cost, kind
	}
	return (hundredths + 99) / 100
}

// weigh returns a byte's class and what it costs, in hundredths of a token. It costs
// more where the change from the last class tends to start a new token.
func weigh(b byte, last class) (kind class, cost int) {
	plus := func(extra int, startsToken bool) int {
		if startsToken {
			return extra
		}
		return 0
	}
	switch {
	case 'a' <= b && b <= 'z':
		return lower, 24 + plus(70, last == digit)
	case 'A' <= b && b <= 'Z':
		return upper, 35 + plus(70, last == lower || last == digit)
	case '0' <= b && b <= '9':
		return digit, 33 + plus(70, last != digit)
	case b == ' ' || b == '\t':
		return space, 5
	case b < 0x80:
		return other, 25 + plus(50, last != other)
	case b >= 0xf0: // emoji
		return other, 200
	case b >= 0xe0: // Chinese, Japanese, Korean, Indic scripts
		return other, 68
	case b >= 0xc0: // Cyrillic, Greek, Arabic, accented letters
		return other, 36
	}
	return other, 0 // the rest of a character
}

// EstimateMessage is [Estimate] for a whole message.
func EstimateMessage(m *llm.Message) int { return framing + estimateBlocks(m.Content) }

func estimateBlocks(blocks []llm.Block) (tokens int) {
	for i := range blocks {
		b := &blocks[i]
		tokens += framing + Estimate(b.Text) + Estimate(b.Name) + Estimate(b.Arguments) + estimateBlocks(b.Content)
		if b.Image != nil {
			tokens += estimateImage(b.Image.Width, b.Image.Height)
		}
	}
	return tokens
}

// estimateImage follows Anthropic's rule. Others charge for whole tiles, so no image is nearly free.
func estimateImage(width, height int) int {
	const pixelsPerToken, least, ofUnknownSize = 750, 256, 1600
	if width == 0 || height == 0 {
		return ofUnknownSize
	}
	return max(width*height/pixelsPerToken, least)
}
