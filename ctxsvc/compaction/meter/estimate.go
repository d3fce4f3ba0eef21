package meter

import (
	"github.com/dsh-go/dsh/ctxsvc/llm"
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
		kind := other
		switch b := text[i]; {
		case 'a' <= b && b <= 'z':
			if kind, hundredths = lower, hundredths+24; last == digit {
				hundredths += 70
			}
		case 'A' <= b && b <= 'Z':
			if kind, hundredths = upper, hundredths+35; last == lower || last == digit {
				hundredths += 70
			}
		case '0' <= b && b <= '9':
			if kind, hundredths = digit, hundredths+33; last != digit {
				hundredths += 70
			}
		case b == ' ' || b == '\t':
			kind, hundredths = space, hundredths+5
		case b < 0x80:
			if hundredths += 25; last != other {
				hundredths += 50
			}
		case b >= 0xf0: // emoji
			hundredths += 200
		case b >= 0xe0: // Chinese, Japanese, Korean, Indic scripts
			hundredths += 68
		case b >= 0xc0: // Cyrillic, Greek, Arabic, accented letters
			hundredths += 36
		}
		last = kind
	}
	return (hundredths + 99) / 100
}

// EstimateMessage is [Estimate] for a whole message.
func EstimateMessage(m *llm.Message) int { return framing + estimateBlocks(m.Content) }

func estimateBlocks(blocks []llm.Block) (tokens int) {
	for i := range blocks {
		b := &blocks[i]
		tokens += framing + Estimate(b.Text) + Estimate(b.Name) + Estimate(b.Arguments) + estimateBlocks(b.Content)
	}
	return tokens
}
