package bridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/schema"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type extismConfig struct {
	Tools  []extismTool               `json:"tools,omitzero"`
	Config map[string]json.RawMessage `json:"config,omitzero" doc:"what the module reads as its Extism config"`
}

type extismTool struct {
	Export      string          `json:"export"`
	Name        string          `json:"name,omitzero" doc:"the export's, if left out"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitzero" type:"object" doc:"the schema of the arguments"`
	Input       string          `json:"input,omitzero" doc:"the one argument that the export gets; all of them as JSON, if left out"`
	Output      string          `json:"output,omitzero" enum:"text,json"`
}

// Extism is the [wasm.Adapter] that makes tools of a plain Extism module's
// exports, as its row's config says.
func Extism(raw json.RawMessage, exports []string) wasm.Adapted {
	var config extismConfig
	adapted := wasm.Adapted{
		Manifest: abi.Manifest{
			ABI:    abi.Version,
			Name:   wasm.Unnamed,
			Inject: []string{tools.Key.String()},
			Config: abi.SchemaOf[extismConfig](),
		},
		Config: map[string]string{},
		Serve: func(registration int, request []byte, run wasm.Export) ([]byte, error) {
			return config.Tools[registration].call(request, run)
		},
	}
	if err := config.read(raw, exports); err != nil {
		adapted.Manifest.Error = err.Error()
		return adapted
	}
	for key, value := range config.Config {
		adapted.Config[key] = plainText(value)
	}
	for _, tool := range config.Tools {
		spec := wire.Tool{
			Name:        cmp.Or(tool.Name, tool.Export),
			Description: tool.Description,
			Parameters:  tool.parameters(),
		}
		registration := abi.Registration{Method: string(wire.RegisterTool), Payload: jsonx.Must(spec)}
		adapted.Manifest.Registrations = append(adapted.Manifest.Registrations, registration)
	}
	return adapted
}

// read decodes a row's config, and checks it against the module's exports.
func (c *extismConfig) read(raw json.RawMessage, exports []string) error {
	if err := schema.For[extismConfig]().Decode(raw, c); err != nil {
		return err
	}
	offered := strings.Join(exports, ", ")
	if len(c.Tools) == 0 {
		return fmt.Errorf("this is a plain Extism module, so say which exports are tools, "+
			"as in `tools: [{export: NAME, description: TEXT}]` (it exports %.500s)", offered)
	}
	for i, tool := range c.Tools {
		if !slices.Contains(exports, tool.Export) {
			return fmt.Errorf("tools[%d].export: the module has no export %q (it exports %.500s)",
				i, tool.Export, offered)
		}
		parameters, _ := jsonx.Decode[struct {
			Properties map[string]json.RawMessage `json:"properties"`
		}](tool.parameters())
		if tool.Input != "" && parameters.Properties[tool.Input] == nil {
			return fmt.Errorf("tools[%d].input: %q is not a property of its parameters", i, tool.Input)
		}
	}
	return nil
}

func (t extismTool) parameters() json.RawMessage {
	switch {
	case t.Parameters != nil:
		return t.Parameters
	case t.Input != "":
		const oneString = `{"type":"object","properties":{%s:{"type":"string"}},"required":[%[1]s]}`
		return fmt.Appendf(nil, oneString, jsonx.Must(t.Input))
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}

func (t extismTool) call(request []byte, run wasm.Export) ([]byte, error) {
	call, err := jsonx.Decode[wire.ToolCall](request)
	if err != nil {
		return nil, err
	}
	input := call.Args
	if t.Input != "" {
		args, err := jsonx.Decode[map[string]json.RawMessage](call.Args)
		if err != nil {
			return nil, err
		}
		input = []byte(plainText(args[t.Input]))
	}
	output, err := run(t.Export, input)
	if err != nil {
		return nil, err
	}
	if t.Output != "json" {
		output = jsonx.Must(string(output))
	}
	reply, err := jsonx.Marshal(wire.ToolOutput{Value: output})
	if err != nil {
		return nil, wasm.BadMessage.Errorf("the export %s did not give JSON: %.200q", t.Export, output)
	}
	return reply, nil
}

// plainText returns a string's content, and any other value's JSON.
func plainText(value json.RawMessage) string {
	if text, err := jsonx.Decode[string](value); err == nil {
		return text
	}
	return string(value)
}
