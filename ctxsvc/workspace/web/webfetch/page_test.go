package webfetch

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, contentType, body string) string {
	from := &url.URL{Scheme: "https", Host: "site.test", Path: "/page"}
	content, err := textOf(from, response{contentType: contentType, body: []byte(body)})
	require.NoError(t, err)
	return content
}

func TestPagesKeepTheirMeaning(t *testing.T) {
	const tex = `<math><semantics><mi>x</mi><annotation encoding="application/x-tex">\bar x_1</annotation></semantics></math>`
	for _, test := range [][2]string{
		{`<base href="/docs/"><a href="a.html">a</a>`, "[a](https://site.test/docs/a.html)"},
		{`<meta http-equiv="Refresh" content="0; URL='/new'">`, "This page redirects to https://site.test/new"},
		{`snake_case a[0] C:\dir`, `snake_case a[0] C:\dir`},

		{"10<sup>6</sup>, 2<sup>n+1</sup>, x<sub>1</sub>, H<sub>2</sub>O", "10^6, 2^(n+1), x_1, H_(2)O"},
		{"<code>10<sup>6</sup></code><pre>2<sup>32</sup></pre>", "`10^6`\n\n```\n2^32\n```"},
		{"so<sup>[1]</sup><sup></sup>", "so^[1]"},
		{"<math><msup><mn>10</mn> <mn>6</mn></msup><mo>+</mo><mfrac><mn>1</mn><msqrt><mn>2</mn></msqrt></mfrac></math>",
			`$10^{6} + \frac{1}{\sqrt{2}}$`},
		{"<math><mtable><mtr><mtd>1</mtd><mtd>2</mtd></mtr><mtr><mtd>3</mtd><mtd>4</mtd></mtr></mtable></math>",
			`$\begin{matrix} 1 & 2 \\ 3 & 4 \end{matrix}$`},
		{`<span>` + tex + `</span><span aria-hidden="true">x1</span>`, `$\bar x_1$`},
		{"<p>Find <math><mi>x</mi></math>.<div hidden>It is 4.</div>", "Find $x$.\n\nIt is 4."},
		{"a<table><tr></table>", "a"},
		{`<p>so <script type="math/tex">a^2</script>`, "so $a^2$"},

		{"<ul><li><input type=checkbox checked> done<li><input type=checkbox>open</ul>", "- [x] done\n- [ ] open"},
		{`<svg aria-label="Warning"></svg>hot <svg aria-hidden="true"><title>icon</title></svg>`, "Warning hot"},
		{"<pre>sizes:<table>\n<tr>\n<td>1</td>\n<td>2</td></tr>\n<tr><td>3<td>4</table></pre>", "```\nsizes:\n1\t2\n3\t4\n```"},
	} {
		assert.Equal(t, test[1], read(t, "text/html", test[0]))
	}
}

func TestCellsStayInTheirColumns(t *testing.T) {
	for _, test := range [][2]string{
		{"<td>Pro<br>yearly<td><p>5<p>6", "| Pro<br>yearly | 5<br>6 |"},
		{"<td><code>a|b</code><td>c|d", "| `a\\|b` | c\\|d |"},
		{`<td><svg aria-label="Yes"></svg><td><svg><title>No</title></svg>`, "| Yes | No |"},
		{`<td><i aria-label="Yes"></i><td><img src="data:image/png;base64,AAAA" alt="No">`, "| Yes | No |"},
		{"<td><input type=checkbox checked><td><input type=checkbox>", "| [x] | [ ] |"},
		{"<td rowspan=2>a<td>1<tr><td rowspan=9>2<tr><td>b", "| a | 1 |\n| a | 2 |\n| b | 2 |"},
		{"<td>a<td rowspan=0>1<tr><tr><td>c", "| a | 1 |\n|  | 1 |\n| c | 1 |"},
		{"<td colspan=2 rowspan=2>a<tr><tr><td colspan=99>note", "| a | a |\n| a | a |\n| note |"},
	} {
		assert.Equal(t, "| A | B |\n|---|---|\n"+test[1], read(t, "text/html", "<table><tr><th>A<th>B<tr>"+test[0]))
	}
	assert.Equal(t, "Sizes\n\n|  |  |\n|---|---|\n| 1 | 2 |\n| sum | 3 |",
		read(t, "text/html", "<table><caption>Sizes</caption><tr><td>1<td>2<tr><th>sum<td>3"))
	assert.Contains(t, read(t, "text/html", "<table><tr><td><ul><li>a</ul><td rowspan=2>5<td>20<tr><td>b<td>30"),
		"5 | 20\n\nb | 5 | 30")
	assert.Contains(t, read(t, "text/html", "<table><tr><td>1<td><pre>a|b\nc</pre>"), "\n```\na|b\nc\n```")
}

func TestAPageOfScriptsSaysWhyItIsEmpty(t *testing.T) {
	assert.Contains(t, read(t, "text/html", `<title>App</title><div id="root"></div><script src="a.js"></script>`),
		"until its scripts run")
}

func TestOnlyADeclaredEncodingIsUsed(t *testing.T) {
	const page, gbk = "text/html", "\xc4\xe3"
	padding := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, test := range []struct{ contentType, body, want string }{
		{page, padding + "你好", "你好"},
		{page, "\xa9 你好", "\uFFFD 你好"},
		{page, "\uFEFF<meta charset=gbk>你\xff", "你\uFFFD"},
		{page, "<meta charset=latin1>caf\xe9", "café"},
		{page, padding + "<meta charset=gbk>" + gbk, "你"},
		{page, padding + `<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=GB2312">` + gbk, "你"},
		{page, "<!-- <meta charset=gbk> -->你", "你"},
		{page, "<meta charset=utf-16>你", "你"},
		{page, "<meta charset=unknown>你", "你"},
		{page + "; charset=gbk", "<meta charset=utf-8>" + gbk, "你"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"text/plain", "<meta charset=gbk>你", "<meta charset=gbk>你"},
		{"text/xml", `<?xml version="1.0" encoding="GB2312"?>` + gbk, `<?xml version="1.0" encoding="GB2312"?>你`},
	} {
		assert.Equal(t, test.want, read(t, test.contentType, test.body))
	}
}

func TestOddPagesAreQuick(t *testing.T) {
	for name, body := range map[string]string{
		"brackets": strings.Repeat("[", 1<<20),
		"comments": strings.Repeat("a<!---->", 5<<17),
		"spans":    "<table>" + strings.Repeat("<tr><td colspan=999999999 rowspan=999999999>a", 20_000),
		"one wide": "<table><tr>" + strings.Repeat("<td>a", 50_000) + strings.Repeat("<tr><td>a", 50_000),
	} {
		began := time.Now()
		read(t, "text/html", body)
		assert.Less(t, time.Since(began), 20*time.Second, name)
	}
}

func TestASpanCannotMakeASmallPageHuge(t *testing.T) {
	page := "<table><tr><td colspan=1000 rowspan=0>" + strings.Repeat("x", 100) + strings.Repeat("<tr>", 499)
	assert.Less(t, len(read(t, "text/html", page)), 4<<20)
}
