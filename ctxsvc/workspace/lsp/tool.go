package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
)

type arguments struct {
	Operation string `json:"operation" enum:"goToDefinition,findReferences,goToImplementation,hover"`
	FilePath  string `json:"file_path"`
	Line      int    `json:"line" min:"1" doc:"From 1."`
	Character int    `json:"character" min:"1" doc:"From 1, in UTF-16 code units, and on the symbol."`
}

// answer has locations and the workspace, or else a hover.
type answer struct {
	Kind      string     `json:"kind"`
	Locations []location `json:"locations,omitzero"`
	Workspace string     `json:"resolvedWorkspaceUri,omitzero"`
	// Hover leads to nil if the server has nothing to say, which is then written as null.
	Hover **hover `json:"hover,omitzero"`
}

// answerSchema is spelt out because tags cannot say that a value has one of two forms.
const (
	positionSchema = `{"type":"object","properties":{"line":{"type":"integer"},"character":{"type":"integer"}},` +
		`"required":["line","character"]}`
	spanSchema = `{"type":"object","properties":{"start":` + positionSchema + `,"end":` + positionSchema + `},` +
		`"required":["start","end"]}`
	answerSchema = `{"oneOf":[
{"type":"object","properties":{"kind":{"type":"string","const":"locations"},"resolvedWorkspaceUri":{"type":"string"},
"locations":{"type":"array","items":{"type":"object","properties":{"uri":{"type":"string"},"range":` + spanSchema + `},
"required":["uri","range"]}}},"required":["kind","locations","resolvedWorkspaceUri"]},
{"type":"object","properties":{"kind":{"type":"string","const":"hover"},"hover":{"oneOf":[{"type":"null"},
{"type":"object","properties":{"contents":{"type":"string"},"range":` + spanSchema + `},"required":["contents"]}]}},
"required":["kind","hover"]}]}`
)

func (s *service) toolkit() skills.Toolkit {
	tool := tools.Define(tools.Tool{
		Name: "lsp",
		Description: "Ask a language server where the symbol at a position is defined, used or implemented, or for " +
			"its type and documentation. Use it where grep would confuse symbols of one name.",
		Display: wire.ToolDisplay{Kind: wire.SearchTool, Path: "file_path", Line: "line"},
		Output:  []byte(answerSchema),
	}, s.query, s.render)
	return skills.Toolkit{
		Name: "lsp-tool", Purpose: "a symbol's references", Manual: s.manual,
		Tools: []tools.Tool{world.Portable(s.c, tool)}, Preload: s.Preload,
	}
}

// manual fails where no server is installed, so that the tool is not offered in vain.
func (s *service) manual(a *agent.Agent) (string, error) {
	w, err := s.worldOf(a)
	if err != nil {
		return "", err
	}
	var extensions []string
	for _, config := range s.catalog() {
		if _, err := w.Processes.LookPath(config.Command); err == nil {
			extensions = slices.AppendSeq(extensions, maps.Keys(config.ExtensionToLanguage))
		}
	}
	if extensions == nil {
		return "", errors.New("no language server is installed, so use grep and read")
	}
	slices.Sort(extensions)
	return "You now have the tool lsp, for these files: " + strings.Join(slices.Compact(extensions), " "), nil
}

func (s *service) query(ctx context.Context, call *tools.Call, args arguments) (answer, error) {
	w, err := s.worldOf(call.Agent)
	if err != nil {
		return answer{}, err
	}
	policy := w.Policies.Resolve(call.Agent)
	if call.Agent == nil || policy.Workspace == "" {
		return answer{}, WorkspaceRequired.Errorf("the lsp tool needs a session with a working directory")
	}
	target, err := fs.Locate(ctx, w.Files, call.Agent, policy, args.FilePath)
	if err != nil {
		return answer{}, err
	}
	file, err := read(ctx, w.Files, policy, target)
	if err != nil {
		return answer{}, err
	}
	server, err := s.serverFor(call.Agent, w, policy, target.Key, true)
	if err != nil {
		return answer{}, err
	}
	at, err := args.position(file.text)
	if err != nil {
		return answer{}, err
	}
	var a answer
	err = server.use(ctx, s.timeout(), true, func(ctx context.Context, c *client) (err error) {
		a, err = c.query(ctx, args.Operation, file, at)
		return err
	})
	return a, err
}

// position refuses a place that the file does not have, which servers would move or pass over in silence.
func (args arguments) position(content string) (position, error) {
	lines := strings.Split(content, "\n")
	if args.Line > len(lines) {
		count := len(slices.Collect(strings.Lines(content)))
		return position{}, tools.InvalidArgs.Errorf("%s has only %d lines", args.FilePath, count)
	}
	line := strings.TrimSuffix(lines[args.Line-1], "\r")
	if length := len(utf16.Encode([]rune(line))); args.Character > length+1 {
		return position{}, tools.InvalidArgs.Errorf("line %d of %s has only %d characters: %s",
			args.Line, args.FilePath, length, text.Clip(line, 200))
	}
	return position{args.Line - 1, args.Character - 1}, nil
}

func (c *client) query(ctx context.Context, operation string, file source, at position) (answer, error) {
	request := map[string]string{
		"goToDefinition": "definition", "findReferences": "references",
		"goToImplementation": "implementation", "hover": "hover",
	}[operation]
	if !c.supports(request + "Provider") {
		return answer{}, UnsupportedOperation.Errorf("it does not offer %s", operation)
	}
	if err := c.refresh(ctx, file.path); err != nil {
		return answer{}, err
	}
	c.show(file)
	params := object{"textDocument": documentID(file.path), "position": at}
	if request == "references" {
		params["context"] = object{"includeDeclaration": true}
		if err := c.awaitListing(ctx); err != nil {
			return answer{}, err
		}
	}
	var result json.RawMessage
	if err := c.ask(ctx, "textDocument/"+request, params, &result); err != nil && !foundNothing(err) {
		return answer{}, err
	}
	if request == "hover" {
		found, err := decodeHover(result)
		return answer{Kind: "hover", Hover: &found}, err
	}
	locations, err := decodeLocations(result)
	slices.SortStableFunc(locations, func(a, b location) int {
		from, to := a.Range.Start, b.Range.Start
		return cmp.Or(strings.Compare(a.URI, b.URI), from.Line-to.Line, from.Character-to.Character)
	})
	return answer{Kind: "locations", Locations: locations, Workspace: uriOf(c.server.policy.Workspace)}, err
}

func (s *service) render(_ arguments, a answer) string {
	if a.Kind == "hover" {
		if a.Hover == nil || *a.Hover == nil {
			return "No hover information."
		}
		return text.Clip((*a.Hover).Contents, s.MaxResultChars)
	}
	var lines []string
	size := 0
	for _, found := range a.Locations[:min(len(a.Locations), s.MaxLocations)] {
		line := placeOf(pathOf(a.Workspace), pathOf(found.URI), found.Range.Start)
		if size += len([]rune(line)) + 1; size > s.MaxResultChars {
			break
		}
		lines = append(lines, line)
	}
	if omitted := len(a.Locations) - len(lines); omitted > 0 {
		lines = append(lines, fmt.Sprintf("[%d more locations are left out]", omitted))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No results.")
}
