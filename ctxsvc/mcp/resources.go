package mcp

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/text"
)

// probeTimeout bounds a wait for what dsh can do without, such as whether a server has resources.
const probeTimeout = 2 * time.Second

type listArgs struct {
	Cursor string `json:"cursor,omitzero" doc:"The nextCursor of the last page."`
}

type readArgs struct {
	URI string `json:"uri"`
}

type resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	MIMEType    string `json:"mimeType,omitzero"`
}

type resourcePage struct {
	Resources  []resource `json:"resources"`
	Templates  []resource `json:"templates,omitzero"`
	NextCursor string     `json:"nextCursor,omitzero"`
}

type resourceText struct {
	Text string `json:"text"`
}

// resourceTools returns none for a server that has no resources. Many claim the capability all the same.
func (s *server) resourceTools(l *link) []tools.Tool {
	if offers := l.InitializeResult().Capabilities; offers == nil || offers.Resources == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.life, probeTimeout)
	defer cancel()
	page, err := listResources(ctx, l, "")
	if isAnswer(err) || err == nil && len(page.Resources)+len(page.Templates) == 0 && page.NextCursor == "" {
		return nil
	}
	list := func(ctx context.Context, _ *tools.Call, args listArgs) (resourcePage, error) {
		return request(ctx, s, "resources/list", func(ctx context.Context, l *link) (resourcePage, error) {
			return listResources(ctx, l, args.Cursor)
		})
	}
	return []tools.Tool{
		tools.Define(tools.Tool{
			Name:        publicName(s.ServerName, "list_resources"),
			Description: "List this server's resources, and the templates of more URIs.",
			Display:     wire.Shows(wire.SearchTool),
			Concurrent:  tools.Always,
		}, list, nil),
		tools.Define(tools.Tool{
			Name:        publicName(s.ServerName, "read_resource"),
			Description: "Read one of this server's resources.",
			Display:     wire.Shows(wire.ReadTool, "uri"),
			Concurrent:  tools.Always,
		}, s.readResource, func(_ readArgs, read resourceText) string { return read.Text }),
	}
}

// listResources gives the templates with the first page. A server may have only one of the two lists.
func listResources(ctx context.Context, l *link, cursor string) (resourcePage, error) {
	var page resourcePage
	if cursor == "" {
		for t, err := range l.ResourceTemplates(ctx, nil) {
			if err != nil || t == nil || len(page.Templates) == maxTools {
				break
			}
			template := resource{t.URITemplate, t.Name, text.Clip(t.Description, 500), t.MIMEType}
			page.Templates = append(page.Templates, template)
		}
	}
	listed, err := l.ListResources(ctx, &sdk.ListResourcesParams{Cursor: cursor})
	if isAnswer(err) && len(page.Templates) > 0 {
		return page, nil
	} else if err != nil {
		return page, err
	}
	for _, r := range listed.Resources {
		if r != nil {
			page.Resources = append(page.Resources, resource{r.URI, r.Name, text.Clip(r.Description, 500), r.MIMEType})
		}
	}
	page.NextCursor = listed.NextCursor
	return page, nil
}

func (s *server) readResource(ctx context.Context, call *tools.Call, args readArgs) (resourceText, error) {
	read := func(ctx context.Context, l *link) (readResult, error) {
		result, err := l.ReadResource(ctx, &sdk.ReadResourceParams{URI: args.URI})
		if err != nil {
			return readResult{}, err
		}
		return decodeVerbatim[readResult](result)
	}
	result, err := request(ctx, s, "resources/read", read)
	if err != nil {
		return resourceText{}, err
	}
	var r rendering
	for _, part := range result.Contents {
		r.addResource(part)
	}
	call.Images = r.images
	return resourceText{r.output().Text}, nil
}
