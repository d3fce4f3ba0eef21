package longjson

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzIsUTF8(f *testing.F) {
	for _, seed := range []string{"plain text", "插件在运行时可以替换\n", "插\xed\xa0\x80件件", "\xe0\x80\x80插件", "插件\xe6\x8f", "é😀\uFFFD"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { require.Equal(t, utf8.Valid(text), isUTF8(text)) })
}
