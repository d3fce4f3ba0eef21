package sdk

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// serverName is what existing clients expect.
const serverName = "deepseek-harness-sdk-runtime"

type initializeParams struct {
	Cwd       string `json:"cwd"`
	Provider  string `json:"provider"`
	Model     string `json:"model"`
	MaxTokens *int   `json:"maxTokens"`
}

func (s *server) initialize(params initializeParams) (object, error) {
	options := agent.Options{Provider: params.Provider, Model: params.Model}
	if params.MaxTokens != nil {
		if options.MaxTokens = *params.MaxTokens; options.MaxTokens < 1 {
			return nil, errors.New("maxTokens must be a positive integer")
		}
	}
	if options.Provider == "" || options.Model == "" {
		return nil, errors.New("initialize needs a provider and a model")
	}
	models, err := apps.Need(s.Context, llm.Key)
	if err == nil {
		config := llm.Config{Provider: options.Provider, Model: options.Model, MaxTokens: options.MaxTokens}
		_, err = models.Resolve(config)
	}
	if err = errors.Join(err, serve.CheckCwd(context.Background(), s.Context, params.Cwd)); err != nil {
		return nil, err
	}
	s.cwd, s.options = params.Cwd, options
	return object{"serverInfo": object{"name": serverName, "version": s.Version}}, nil
}

type sessionParams struct {
	SessionID string `json:"sessionId"`
}

type promptParams struct {
	sessionParams
	ContentBlocks []contentBlock `json:"contentBlocks"`
}

type contentBlock struct {
	Type llm.BlockType `json:"type"`
	Text string        `json:"text"`
	Data string        `json:"data"` // This is the Base64 of an image.
}

// read returns the blocks in their order. That of an image is empty until a session stores it.
func (p promptParams) read() (content []llm.Block, images []conversation.Image, err error) {
	for i, block := range p.ContentBlocks {
		name := fmt.Sprintf("contentBlocks[%d]", i)
		switch block.Type {
		case llm.Text:
			content = append(content, llm.Block{Type: llm.Text, Text: block.Text})
		case llm.Image:
			if images, err = conversation.AppendImage(images, name, block.Data); err != nil {
				return nil, nil, err
			}
			content = append(content, llm.Block{Type: llm.Image})
		default:
			const problem = "%s has the type %.40q, and only text and image are supported"
			return nil, nil, fmt.Errorf(problem, name, block.Type)
		}
	}
	if strings.TrimSpace(llm.Join(content, llm.Text)) == "" && len(images) == 0 {
		return nil, nil, errors.New("contentBlocks holds no text")
	}
	return content, images, nil
}

func (s *server) prompt(params promptParams) (object, error) {
	content, images, err := params.read()
	if err != nil {
		return nil, err
	}
	target := conversation.Target{Mode: conversation.ResumeOrCreate, ID: params.SessionID, Cwd: s.cwd, Model: s.options}
	conv, err := s.conversations.Open(target)
	if err != nil {
		return nil, err
	}
	s.prompted[params.SessionID] = true
	for i, block := range content {
		if block.Type != llm.Image {
			continue
		}
		if content[i], err = conv.Attach(images[0]); err != nil {
			return nil, err
		}
		images = images[1:]
	}
	s.out.hold() // A client that waits for the receipt and then for the turn's end would miss a quick turn.
	id, err := conv.Queue(content...)
	return object{"messageId": id}, err
}

func (s *server) cancel(params sessionParams) (object, error) {
	if !s.prompted[params.SessionID] {
		return nil, session.NotFound.Errorf("this client has not prompted a session %.140q", params.SessionID)
	}
	s.conversations.Stop(params.SessionID, conversation.DropQueue)
	return object{}, nil
}
