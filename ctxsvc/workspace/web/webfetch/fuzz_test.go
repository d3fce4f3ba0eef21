package webfetch

import (
	"net/url"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzAPageBecomesText(f *testing.F) {
	f.Add(`<meta charset=gbk><table><tr><td rowspan=2 colspan=3>a<sup>2</sup><td><svg aria-label=b></svg><tr><th><code>|</code>`)
	f.Add(`<pre><table><tr><td><input type=checkbox checked></table></pre><math><mfrac><mi>a</mi><mn>2</mn></mfrac></math>`)
	f.Fuzz(func(t *testing.T, page string) {
		content, err := textOf(&url.URL{Scheme: "https", Host: "example.com"}, response{contentType: "text/html", body: []byte(page)})
		if err == nil {
			require.True(t, utf8.ValidString(content))
			require.Less(t, len(content), 1<<20+1000*len(page))
		}
	})
}
