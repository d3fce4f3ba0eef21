package openai

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// The windows of models that neither the config nor the catalogue describes.
const (
	localWindow  = 32_768
	hostedWindow = 128_000
)

const maxCompletionTokens = "max_completion_tokens"

func local(baseURL string) transport.Server {
	return transport.Server{BaseURL: baseURL, DefaultContextWindow: localWindow}
}

func hosted(baseURL, key string) transport.Server {
	return transport.Server{BaseURL: baseURL, APIKeyEnv: key, DefaultContextWindow: hostedWindow}
}

// presets returns the providers that need no config. A user's is laid over them.
func presets() map[string]Provider {
	return map[string]Provider{
		"llama.cpp": {Server: local("http://127.0.0.1:8080/v1"), ReasoningField: chat.AsReasoningContent},
		"lmstudio":  {Server: local("http://127.0.0.1:1234/v1")},
		"vllm":      {Server: local("http://127.0.0.1:8000/v1"), ReasoningField: chat.AsReasoning},
		"ollama": {
			Server:         local("http://127.0.0.1:11434/v1"),
			ReasoningField: chat.AsReasoning,
			Protocol:       ollamaProtocol,
		},
		"anthropic": vendor(anthropicProtocol, "https://api.anthropic.com",
			"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", 200_000),
		"openai": vendor(responsesProtocol, "https://api.openai.com/v1",
			"OPENAI_BASE_URL", "OPENAI_API_KEY", hostedWindow),
		"gemini": vendor(geminiProtocol, "https://generativelanguage.googleapis.com",
			"GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", 1_000_000),
		"azure": {
			Server:      hosted("", "AZURE_OPENAI_API_KEY"),
			Habits:      chat.Habits{MaxTokensField: maxCompletionTokens, ToolCallIDs: "short"},
			baseURLEnv:  "AZURE_OPENAI_ENDPOINT",
			defaultPath: "/openai/v1",
		},
		"dashscope": {
			Server: hosted("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
			Habits: chat.Habits{ThinkingSwitch: "enable_thinking"},
		},
		"groq": {
			Server: hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
			Habits: chat.Habits{MaxTokensField: maxCompletionTokens, NoStreamOptions: true},
		},
		"mistral": {
			Server: hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
			Habits: chat.Habits{ToolCallIDs: "nine-characters", NoUserAfterTool: true, NoStreamOptions: true},
		},
		"moonshot": {
			Server: hosted("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
			Habits: chat.Habits{ThinkingSwitch: "thinking", ReasoningRequired: true},
		},
		"openrouter": {
			Server: hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
			Habits: chat.Habits{CacheControlFor: "anthropic/", ReportsCost: true},
		},
		"xai": {
			Server: hosted("https://api.x.ai/v1", "XAI_API_KEY"),
			Habits: chat.Habits{MaxTokensField: maxCompletionTokens},
		},
		"zai": {
			Server: hosted("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
			Habits: chat.Habits{ThinkingSwitch: "thinking", NoStreamOptions: true},
		},
	}
}
