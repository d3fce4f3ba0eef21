package webfetch

import (
	"bytes"
	"mime"
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode reads a body in the encoding that it declares, and guesses nothing.
func decode(got response, isHTML bool) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(declaredEncoding(got, isHTML).NewDecoder()), got.body)
	return strings.ToValidUTF8(string(decoded), "\uFFFD"), err
}

// declaredEncoding defaults to UTF-8, where HTML's own rule would take most of that for Windows-1252.
func declaredEncoding(got response, isHTML bool) encoding.Encoding {
	if declared, err := htmlindex.Get(charsetIn(got.contentType)); err == nil {
		return declared
	}
	label := ""
	if isHTML {
		label = metaCharset(got.body)
	}
	prolog := regexp.MustCompile(`^<\?xml[^>]* encoding=["']([\w-]+)`)
	if match := prolog.FindSubmatch(got.body); match != nil && label == "" {
		label = string(match[1])
	}
	declared, err := htmlindex.Get(label)
	// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
	if err != nil || strings.HasPrefix(strings.ToLower(label), "utf-16") {
		return unicode.UTF8
	}
	return declared
}

func charsetIn(contentType string) string {
	_, parameters, _ := mime.ParseMediaType(contentType) // A bad one has none.
	return parameters["charset"]
}

// metaCharset looks through the whole page, as browsers do in the end.
func metaCharset(page []byte) string {
	for tokens := html.NewTokenizer(bytes.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if token.DataAtom != atom.Meta {
			continue
		}
		meta := &html.Node{Attr: token.Attr}
		if label, ok := dom.GetAttribute(meta, "charset"); ok {
			return label
		}
		label := charsetIn(attribute(meta, "content"))
		if label != "" && strings.EqualFold(attribute(meta, "http-equiv"), "content-type") {
			return label
		}
	}
	return ""
}
