// Command team-skills adds skills whose text a team keeps on a server, as NAME.md.
// Its row needs the grants skills and http:HOST.
package main

import (
	"context"
	"fmt"
	"net/url"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	BaseURL string       `json:"baseURL"`
	Skills  []wire.Skill `json:"skills"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "team-skills", Inject: []string{"skills"}, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	if server, err := url.Parse(c.BaseURL); err == nil && server.Host != "" {
		sdk.Want(r, "http:"+server.Host)
	}
	for _, skill := range c.Skills {
		sdk.Register(r, wire.RegisterSkill, skill, func(ctx context.Context, _ wire.Agent) (string, error) {
			response, err := sdk.Call(ctx, wire.Fetch, wire.HTTPRequest{URL: c.BaseURL + "/" + skill.Name + ".md"})
			if err == nil && response.Status != 200 {
				err = fmt.Errorf("the server answered HTTP %d", response.Status)
			}
			return string(response.Body), err
		})
	}
	return nil
}
