package webfetch

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPagesKeepTheirMeaning(t *testing.T) {
	const page = "text/html"
	for _, test := range []struct{ contentType, body, want string }{
		{page, "<table><tr><th>A<th>B<tr><td>Pro<br>yearly<td>5</table>", "yearly | 5 |"},
		{page, "<table><tr><td><ul><li>a</ul><td>5<td>20</table>", "5 | 20"},
		{page, "2<sup>32</sup>", "2^32"},
		{page, strings.Repeat(" ", 2000) + "你好", "你好"},
		{page, "caf\xe9", "café"},
		{page, "<meta charset=gbk>\xc4\xe3", "你"},
		{page, `<base href="/docs/"><a href="a.html">a</a>`, "(https://site.test/docs/a.html)"},
		{page, `<meta http-equiv="Refresh" content="0; URL='/new'">`, "redirects to https://site.test/new"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"text/plain", strings.Repeat(" ", 2000) + "你好", "你好"},
		{"text/xml", `<?xml version="1.0" encoding="GB2312"?><a>` + "\xc4\xe3</a>", "<a>你</a>"},
	} {
		from := &url.URL{Scheme: "https", Host: "site.test", Path: "/page"}
		content, err := textOf(from, response{contentType: test.contentType, body: []byte(test.body)})
		require.NoError(t, err)
		assert.Contains(t, content, test.want)
	}
}
