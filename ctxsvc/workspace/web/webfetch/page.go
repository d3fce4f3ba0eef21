package webfetch

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/text"
)

type page struct {
	URL       string `json:"url" doc:"after any redirects"`
	Content   string `json:"content"`
	Truncated bool   `json:"truncated"`
}

func (f fetcher) read(from *url.URL, got response) (page, error) {
	content, err := textOf(from, got)
	if got.status/100 != 2 {
		return page{}, web.FetchFailed.Errorf("%.300s answered %d %s. %s",
			from.Redacted(), got.status, http.StatusText(got.status), text.Line(content, 500))
	}
	if err != nil {
		return page{}, web.FetchFailed.Errorf("cannot read %.300s: %w", from.Redacted(), err)
	}
	kept := text.Clip(content, f.MaxChars)
	return page{from.Redacted(), kept, got.truncated || kept != content}, nil
}

func textOf(from *url.URL, got response) (string, error) {
	if len(got.body) == 0 {
		return "", nil
	}
	contentType := cmp.Or(got.contentType, http.DetectContentType(got.body))
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // A bad parameter still leaves the type.
	if mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		decoded, err := charset.NewReader(bytes.NewReader(got.body), contentType)
		if err != nil {
			return "", err
		}
		return markdownOf(from, decoded)
	}
	// Servers label source files with all sorts of types, so the bytes say what is text.
	if !strings.HasPrefix(mediaType, "text/") && !strings.HasPrefix(http.DetectContentType(got.body), "text/") {
		return "", fmt.Errorf("it is %.100s, not text: download it with a command instead", mediaType)
	}
	decoded, err := charset.NewReaderLabel(cmp.Or(parameters["charset"], "utf-8"), bytes.NewReader(got.body))
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(decoded)
	return strings.TrimPrefix(string(content), "\uFEFF"), err
}

func markdownOf(from *url.URL, source io.Reader) (string, error) {
	document, err := html.Parse(source)
	if err != nil {
		return "", err
	}
	for node := range document.Descendants() {
		for i, attribute := range node.Attr {
			if attribute.Key == "href" || attribute.Key == "src" {
				node.Attr[i].Val = absolute(from, attribute.Val)
			}
		}
	}
	convert := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	))
	for _, tag := range []string{"svg", "template", "title"} {
		convert.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	markdown, err := convert.ConvertNode(document)
	return strings.TrimSpace(strings.TrimPrefix(string(markdown), "\uFEFF")), err
}

// absolute makes a link one that can be fetched. Inline data would only fill the model's context.
func absolute(from *url.URL, link string) string {
	origin := *from
	origin.User = nil
	resolved, err := origin.Parse(strings.TrimSpace(link))
	if err != nil || resolved.Scheme == "data" {
		return ""
	}
	return resolved.String()
}
